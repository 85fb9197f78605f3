"""From a trace's bytes to its verdict. It takes and returns plain values, and touches no journal, outbox or metric."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from msgspec import Struct

from otel_trajeval.assembly import Basis
from otel_trajeval.checks.ledger import Ledger
from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.model import Finding, Gap, Trajectory, Verdict
from otel_trajeval.model.ties import Ties
from otel_trajeval.service.pipeline.withdrawal import disproved


class Trace(Struct):
    trace_id: bytes
    fragments: Sequence[bytes]  # in the order of their arrival
    cut: bool  # more spans may exist than these
    lacks_caller: bool
    can_wait: bool
    bases: Mapping[str, Basis] | None  # of the findings that were reported before late spans reopened it


class Result(Struct):
    run: Trajectory | None = None  # None when the trace holds no run
    verdict: Verdict | None = None
    disproved: Sequence[Finding] = ()
    blamed: Sequence[Checked] = ()  # later turns that were checked before this one
    must_wait: bool = False  # for spans that are still to come
    is_part_of_a_loop: bool = False  # so other traces may hold the rest of its run
    error: Exception | None = None  # one bad run must never stop the service
    trace: Trace | None = None  # held only if it has findings to disprove, since it is large


class RunChecker:
    """Reading and evaluating are apart, so that each can take many runs in turn while its code is in the cache."""

    def __init__(self, evaluator: Evaluator, ledger: Ledger) -> None:
        self._evaluator, self._ledger = evaluator, ledger

    def read(self, trace: Trace) -> Result:
        try:
            reading = self._evaluator.read(
                trace.trace_id, trace.fragments, cut=trace.cut, lacks_caller=trace.lacks_caller
            )
            must_wait = trace.can_wait and reading.awaits_spans and not self._is_whole_and_fails(reading.run)
        except Exception as error:
            return Result(error=error)
        return Result(
            reading.run,
            must_wait=must_wait,
            is_part_of_a_loop=reading.is_part_of_a_loop,
            trace=trace if trace.bases else None,
        )

    def ties(self, trace_id: bytes, fragments: Iterable[bytes]) -> Ties:
        try:
            return self._evaluator.ties(trace_id, fragments)
        except Exception:  # reading the run meets the same error, and reports it
            return Ties()

    def evaluate(self, results: Sequence[Result]) -> None:
        """Gives each run its verdict, and commits its ledger writes."""
        for result in results:
            if result.run is not None:
                try:
                    result.verdict, result.blamed = self._evaluator.assess(result.run, ledger=self._ledger)
                    if (trace := result.trace) and trace.bases:
                        recheck = partial(self._recheck, trace)
                        result.disproved = disproved(result.run, trace.bases, result.verdict, recheck)
                except Exception as error:
                    result.error = error

    def _is_whole_and_fails(self, run: Trajectory | None) -> bool:
        """Such a run is reported now, and its missing spans count as late ones."""
        return run is not None and Gap.MISSING_PARENT not in run.gaps and self._preview(run).status == "fail"

    def _recheck(self, trace: Trace, fragments: int) -> Verdict | None:
        run = self._evaluator.read(trace.trace_id, trace.fragments[:fragments]).run
        return None if run is None else self._preview(run)

    def _preview(self, run: Trajectory) -> Verdict:
        return self._evaluator.evaluate(run, ledger=self._ledger, commit=False)
