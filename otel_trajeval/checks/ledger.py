"""The one piece of state that checks share across traces: what was written and approved, and what limits count."""

import hmac
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct


class LedgerUnavailable(Exception):
    """The check that asked reports `unknown`."""


class Write(Struct, frozen=True):
    """An entry that a check proposes for the ledger. It is stored only if its key is free."""

    key: str
    value: str
    seconds: float


class Tally(Struct, frozen=True):
    """Values under one key, in the order of their times."""

    version: str  # changes whenever they do
    values: list[str]


class TallyChange(Struct, frozen=True):
    key: str
    version: str | None  # the one that the change rests on, if any
    added: dict[str, float]  # each value with its time
    removed: list[str]
    seconds: float  # for which the added values are kept


class LedgerReader(Protocol):
    def look_up(self, keys: Sequence[str]) -> dict[str, str]:
        """Leaves out the keys that hold nothing."""

    def tally(self, key: str, since: float, until: float, most: int) -> Tally:
        """The latest values whose times are in that range, ends included."""


class Ledger(LedgerReader, Protocol):
    """Keys are keyed hashes, and values are short. Calls block, so they must fail fast with `LedgerUnavailable`."""

    def record(self, entries: Mapping[str, str], seconds: float) -> dict[str, str]:
        """Stores each entry whose key is free, atomically and for that long. Returns what each key now holds."""

    def update(self, changes: Sequence[TallyChange], writes: Sequence[Write] = (), freed: Sequence[str] = ()) -> bool:
        """Does all of it atomically. It does nothing if a tally has another version, or a write's key is taken."""

    def close(self) -> None: ...


class ReadOnlyLedger:
    """The ledger as one evaluation sees it: each key is read once, and nothing is stored until `commit`."""

    def __init__(self, ledger: LedgerReader) -> None:
        self._ledger = ledger
        self._seen: dict[str, str | None] = {}
        self._tallies: dict[tuple[str, float, float, int], Tally] = {}
        self._failure: LedgerUnavailable | None = None
        self.proposed: list[Write] = []

    def look_up(self, keys: Sequence[str]) -> dict[str, str]:
        if self._failure:
            raise self._failure
        if unseen := [key for key in keys if key not in self._seen]:
            try:
                self._seen |= dict.fromkeys(unseen) | self._ledger.look_up(unseen)
            except LedgerUnavailable as error:
                self._failure = error
                raise
        return {key: value for key in keys if (value := self._seen[key]) is not None}

    def tally(self, key: str, since: float, until: float, most: int) -> Tally:
        if self._failure:
            raise self._failure
        if (query := (key, since, until, most)) not in self._tallies:
            try:
                self._tallies[query] = self._ledger.tally(*query)
            except LedgerUnavailable as error:
                self._failure = error
                raise
        return self._tallies[query]

    def record(self, entries: Mapping[str, str], seconds: float) -> dict[str, str]:
        """For checks that call this in place of yielding a `Write`. It too only proposes."""
        self.proposed += [Write(key, value, seconds) for key, value in entries.items()]
        return {**entries, **self.look_up([*entries])}

    def commit(self, writes: Sequence[Write | TallyChange], ledger: Ledger) -> bool:
        """False when the checks saw what is no longer so, and must look again.

        That is when another replica took a key or changed a tally first, or when the ledger failed.
        """
        if self._failure:
            return True
        changes = [write for write in writes if isinstance(write, TallyChange)]
        try:
            is_as_seen = self._record([write for write in writes if isinstance(write, Write)], ledger)
            return is_as_seen and (not changes or ledger.update(changes))
        except LedgerUnavailable as error:
            self._failure = error
            return False
        finally:
            self._tallies.clear()

    def _record(self, writes: Iterable[Write], ledger: Ledger) -> bool:
        by_lifetime: dict[float, dict[str, str]] = {}
        for write in writes:
            if self._seen.get(write.key) is None:
                by_lifetime.setdefault(write.seconds, {}).setdefault(write.key, write.value)
        is_as_seen = True
        for seconds, entries in by_lifetime.items():
            held = entries | ledger.record(entries, seconds)
            self._seen |= held
            is_as_seen &= held == entries
        return is_as_seen


class LedgerView(Struct, gc=False):
    """One conversation's part of the ledger."""

    ledger: ReadOnlyLedger | None
    secret: str
    service: str | None
    conversation_id: str | None
    # The guard's name for the call that it is deciding. Whatever the ledger holds came before that call.
    reservation: str | None = None
    holds_earlier_calls: bool = False  # the guard reserved each of this run's earlier calls itself
    knows_trace: bool = True  # False when the guard made the run's trace id up

    @property
    def of_conversation(self) -> ReadOnlyLedger | None:
        return self.ledger if self.conversation_id else None

    def key(self, *parts: str | bytes) -> str:
        """The conversation's id is in the key and not in the ledger, so the ledger alone confirms no guess."""
        return self._hash(self.service, self.conversation_id, parts)

    def service_key(self, *parts: str | bytes) -> str:
        """The same in every conversation of the service."""
        return self._hash(self.service, None, parts)

    def shared_key(self, *parts: str | bytes) -> str:
        """The same in every service."""
        return self._hash(None, None, parts)

    def _hash(self, service: str | None, conversation_id: str | None, parts: tuple[str | bytes, ...]) -> str:
        key = repr((self.secret, service, conversation_id)).encode()
        return hmac.digest(key, repr(parts).encode(), "sha256")[:16].hex()
