"""From a trace's bytes to its verdict. It takes and returns plain values, and touches no journal, outbox or metric."""

from collections.abc import Sequence

from msgspec import Struct

from otel_trajeval.checks.ledger import Ledger
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Trajectory, Verdict


class Trace(Struct):
    trace_id: bytes
    fragments: Sequence[bytes]
    cut: bool  # more spans may exist than these
    can_wait: bool


class Result(Struct):
    run: Trajectory | None = None  # None when the trace holds no run
    verdict: Verdict | None = None
    must_wait: bool = False  # for spans that are still to come
    error: Exception | None = None  # one bad run must never stop the service


class RunChecker:
    """Reading and evaluating are apart, so that each can take many runs in turn while its code is in the cache."""

    def __init__(self, evaluator: Evaluator, ledger: Ledger) -> None:
        self._evaluator, self._ledger = evaluator, ledger

    def read(self, trace: Trace) -> Result:
        try:
            reading = self._evaluator.read(trace.trace_id, trace.fragments, cut=trace.cut)
        except Exception as error:
            return Result(error=error)
        return Result(reading.run, must_wait=trace.can_wait and reading.awaits_spans)

    def evaluate(self, results: Sequence[Result]) -> None:
        """Gives each run its verdict, and commits its ledger writes."""
        for result in results:
            if result.run is not None:
                try:
                    result.verdict = self._evaluator.evaluate(result.run, ledger=self._ledger)
                except Exception as error:
                    result.error = error
