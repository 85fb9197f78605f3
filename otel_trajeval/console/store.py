"""What every view reads from."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from duckdb import DuckDBPyConnection

from otel_trajeval.config.settings import ProcessorSettings
from otel_trajeval.console.problem import Problem
from otel_trajeval.console.scope import Scope
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import History, KeptRuns, Selection
from otel_trajeval.history.files import File
from otel_trajeval.history.marks import Marks
from otel_trajeval.history.rows import MAX_AHEAD
from otel_trajeval.history.schema import Table

T = TypeVar("T")

_MEMORY_MIB = 256  # of one query; beyond it, DuckDB spills to disk


class Store:
    def __init__(self, settings: ProcessorSettings, evaluator: Evaluator, config_path: Path) -> None:
        self.settings, self.evaluator, self.config_path = settings, evaluator, config_path
        self.history = History(settings.history, memory_mib=_MEMORY_MIB)
        self.kept = KeptRuns(self.history, settings.recent.max_age)
        self.marks = Marks(self.history.objects)

    def read(self, scope: Scope, use: Callable[[Selection], T], *, scores: bool = False) -> T:
        return self.history.read(scope.filter, use, scores=scores)

    def read_as_stored(self, since: float, use: Callable[[Selection], T]) -> T:
        """For names and first times. It is quicker, since a run that was stored twice is there twice."""

        def attempt(connection: DuckDBPyConnection, found: dict[Table, list[File]]) -> T:
            rows, start = self.history.scan("runs", found["runs"]), round(max(since, oldest) * 1e6)
            connection.execute(f"CREATE TEMP VIEW runs AS FROM {rows} WHERE time >= make_timestamp({start})")
            return use(Selection(connection))

        oldest = time.time() - self.settings.history.max_age
        written = max(oldest, since - 2 * MAX_AHEAD)
        return self.history.using(lambda: {"runs": self.history.files("runs", written)}, attempt)

    @property
    def caveat(self) -> str | None:
        if count := len(self.history.damaged):
            files = "1 file" if count == 1 else f"{count} files"
            return f"{files} of the history could not be read, so these counts may be low. The log has the cause."
        return None

    def no_runs(self) -> Problem:
        """Why a scope has none."""
        if files := self.history.files("runs"):
            last = f"{datetime.fromtimestamp(files[-1].written, UTC):%Y-%m-%d %H:%M} UTC"
            advice = "Choose a longer period, or another service, version or tenant."
            return Problem(404, "No runs here", f"{advice} The history was last written at {last}.")
        advice = (
            f"There are no runs in {self.history.objects.location}. Send traces to the service: a run appears about "
            f"{self.delay} after its last span. If traces are being sent, `trajeval doctor` says what is wrong with "
            "them; and check that the service writes to this history.location."
        )
        return Problem(404, "The history is empty", " ".join(filter(None, (advice, self.caveat))))

    @property
    def delay(self) -> str:
        return f"{max(1, round(self.settings.assembly.settle + self.settings.history.flush_interval))} s"
