"""From a batch of traces to their verdicts and outbox items. It changes nothing but the ledger."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from otel_trajeval.checks.ledger import Ledger
from otel_trajeval.checks.runner import INCOMPLETE
from otel_trajeval.config.loading import Config
from otel_trajeval.model import Finding, Gap, Trajectory, Verdict
from otel_trajeval.service.checkers.early import early_verdict, lasting_findings
from otel_trajeval.service.checkers.measuring import measure
from otel_trajeval.service.checkers.messages import Checked, Fragments, Outcome, Trace
from otel_trajeval.service.checkers.reporting import Reporter, Result
from otel_trajeval.service.checkers.withdrawal import disproved
from otel_trajeval.service.outputs import Output

# Entered before a batch uses the ledger, so that batches use it in the order in which they were made.
LedgerTurn = Callable[[], AbstractContextManager[object]]


class Checker:
    """Each stage takes the whole batch in turn, while its code is in the CPU's cache."""

    def __init__(
        self, config: Config, ledger: Ledger, outputs: Sequence[Output], pause: Callable[[], None] = lambda: None
    ) -> None:
        """`pause` is called between runs."""
        self._pause = pause
        self._evaluator, self._ledger, self._outputs = config.evaluator, ledger, outputs
        self._reporter = Reporter(config)

    def check(self, traces: Sequence[Trace], turn: LedgerTurn = nullcontext) -> Checked:
        outcomes, results = [Outcome() for _ in traces], []
        for trace, outcome in zip(traces, outcomes, strict=True):
            self._pause()
            with _NotingErrors(outcome):
                if run := self._read(trace, outcome):
                    results.append(Result(trace, outcome, run))
            if outcome.must is None:
                outcome.record = trace.record
        self._evaluate_all(results, turn)
        reports = [(result.outcome, report) for result in results if (report := self._reporter.report_of(result))]
        for output in self._outputs:
            for outcome, report in reports:
                self._pause()
                with _NotingErrors(outcome):
                    output.add(report)
        for outcome, report in reports:
            with _NotingErrors(outcome):
                outcome.measurements = measure(report)
        return Checked(outcomes, [item for output in self._outputs for item in output.flush()])

    def _read(self, trace: Trace, outcome: Outcome) -> Trajectory | None:
        """None unless it holds a run that is to be evaluated now."""
        if trace.purpose == "set_aside":
            return Trajectory(trace_id=trace.trace_id.hex(), service=trace.service, gaps=[Gap.CUT], steps=[])
        fragments = Fragments(trace.blocks)
        if trace.purpose == "ties":
            outcome.ties = self._evaluator.ties(trace.trace_id, fragments)
            return None
        reading = self._evaluator.read(trace.trace_id, fragments, cut=trace.cut, lacks_caller=trace.lacks_caller)
        if reading.is_part_of_a_loop and not trace.is_joined and trace.purpose == "close":
            outcome.must = "join"
        elif trace.can_wait and reading.awaits_spans and not self._is_whole_and_fails(reading.run):
            outcome.must = "wait"
        return None if outcome.must else reading.run

    def _evaluate_all(self, results: list[Result], turn: LedgerTurn) -> None:
        in_order = []
        for result in results:
            self._pause()
            with _NotingErrors(result.outcome):
                if self._evaluator.may_use_ledger(result.run):
                    in_order.append(result)
                else:
                    self._evaluate(result)
        with turn() if in_order else nullcontext():
            for result in in_order:
                self._pause()
                with _NotingErrors(result.outcome):
                    self._evaluate(result)

    def _evaluate(self, result: Result) -> None:
        trace, run = result.trace, result.run
        if trace.purpose == "set_aside":
            result.verdict = _set_aside(run)
        elif trace.purpose == "look":
            result.verdict = self._look(trace, run)
        else:
            result.verdict, result.blamed = self._evaluator.assess(run, ledger=self._ledger)
            if trace.record.bases:
                result.disproved = disproved(run, trace.record.bases, result.verdict, partial(self._recheck, trace))

    def _look(self, trace: Trace, run: Trajectory) -> Verdict:
        """A finding must show both with and without the newest spans, whose neighbours may still be on their way."""
        verdict = self._preview(run)
        findings = lasting_findings(run, verdict, self._evaluator)
        findings = [finding for finding in findings if finding.identity not in trace.record.reported]
        if findings and trace.aged_fragments < len(trace.blocks):
            aged = self._evaluator.read(trace.trace_id, Fragments(trace.blocks[: trace.aged_fragments]), cut=True).run
            confirmed = {finding.identity for finding in self._preview(aged).findings} if aged else set()
            findings = [finding for finding in findings if finding.identity in confirmed]
        return early_verdict(verdict, findings)

    def _is_whole_and_fails(self, run: Trajectory | None) -> bool:
        """Such a run is reported now, and its missing spans count as late ones."""
        return run is not None and Gap.MISSING_PARENT not in run.gaps and self._preview(run).status == "fail"

    def _recheck(self, trace: Trace, fragments: int) -> Verdict | None:
        run = self._evaluator.read(trace.trace_id, Fragments(trace.blocks[:fragments])).run
        return None if run is None else self._preview(run)

    def _preview(self, run: Trajectory) -> Verdict:
        return self._evaluator.evaluate(run, ledger=self._ledger, commit=False)


class _NotingErrors:
    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        # Running out of memory counts against the run as a crash does.
        if isinstance(error, Exception) and not isinstance(error, MemoryError):
            self._outcome.error = repr(error)
            return True
        return False


def _set_aside(run: Trajectory) -> Verdict:
    message = "the run was set aside unread, because the process that checked it died twice"
    finding = Finding(check=INCOMPLETE, level="unknown", message=message)
    return Verdict(trace_id=run.trace_id, status="inconclusive", safety_pass=None, findings=[finding])
