from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.queues.job import Stratum
from otel_trajeval.storage.state import OutboxItem


class Report(Struct, kw_only=True):
    """A verdict, and what is new in it. Late spans give a run a further report."""

    run: Trajectory  # with raw content
    verdict: Verdict
    record: ClosedRun  # as it will be stored
    evaluator: Evaluator
    is_late: bool  # an earlier report has counted the run
    is_early: bool = False  # the run is still open, and the verdict has only the findings that will last
    is_sampled: bool
    stratum: Stratum | None = None  # why it is to be judged
    new_findings: list[Finding]
    withdrawn: Sequence[Finding]  # disproved by late spans; their steps are those of an earlier reading
    is_newly_unsafe: bool
    newly_exempted: Sequence[tuple[str, str, int]] = ()  # each check and level, with a number of findings
    blamed: Sequence[Checked] = ()  # new findings on later turns, which have their verdicts already
    fragments: Sequence[bytes] = ()
    to_forward: Sequence[bytes] = ()  # the fragments of a kept trace that have not been forwarded yet
    is_exemplar: bool = True
    _redacted: Trajectory | None = None

    @property
    def is_first_verdict(self) -> bool:
        return not (self.is_late or self.is_early)

    def redacted(self) -> Trajectory:
        """Redacting costs more than checking, so it is done on demand, and once."""
        if self._redacted is None:
            self._redacted = self.evaluator.redacted(self.run)
        return self._redacted


class Output(Protocol):
    """Each checker has its own, in any process. So it has no effect but what `flush` returns."""

    def add(self, report: Report) -> None:
        """An exception is counted against this run, and stops no other run or output."""

    def flush(self) -> list[OutboxItem]:
        """Returns what is to be sent. One transaction puts it in the outbox and marks its runs as closed."""
