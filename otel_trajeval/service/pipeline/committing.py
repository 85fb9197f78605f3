"""Commits the records of closed runs together with what their verdicts send."""

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.storage.journal import Journal
from otel_trajeval.storage.state import OutboxItem, State


class Committer:
    def __init__(self, state: State, journal: Journal) -> None:
        self._state, self._journal = state, journal
        self.items: list[OutboxItem] = []
        self.records: dict[bytes, ClosedRun] = {}

    def commit(self) -> None:
        """Raises `sqlite3.Error`, and then keeps everything for the next attempt."""
        if self.records or self.items:
            self._state.commit(self.items, list(self.records.items()), self._journal.end)
            self.items, self.records = [], {}

    def closed_run(self, key: bytes) -> tuple[bytes, ClosedRun] | None:
        """The reported run that holds this trace or request, with its id. Raises `sqlite3.Error`."""
        found = self._state.runs_holding([key]).get(key)
        if key in self.records or (found and found[1][0] in self.records):
            self.commit()
            found = self._state.runs_holding([key]).get(key)
        return found[1] if found else None
