"""Hands verdicts to the outputs, and commits what they send together with the records of the closed runs."""

from collections.abc import Sequence

from msgspec import Struct

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.config.loading import Config
from otel_trajeval.evaluation import Checked
from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.service.outputs import Output, Report
from otel_trajeval.service.pipeline.checking import Result
from otel_trajeval.service.pipeline.withdrawal import basis_of
from otel_trajeval.storage.state import OutboxItem, State


class ClosedTrace(Struct):
    trace_id: bytes
    record: ClosedRun  # for a reopened run, it says what has been reported already
    result: Result
    fragments: Sequence[bytes]  # empty unless an output sends spans
    earlier_fragments: int  # how many of them it had when it last closed
    aliases: Sequence[bytes] = ()  # the ids of its parts and the keys of its open requests


class Reporter:
    def __init__(self, config: Config, outputs: Sequence[Output], state: State) -> None:
        self._evaluator, self._sampling = config.evaluator, config.processor.sampling
        self._outputs, self._state, self._forwards = outputs, state, config.forwards_kept_traces
        self._items: list[OutboxItem] = []
        self.uncommitted: dict[bytes, ClosedRun] = {}

    def report(self, traces: Sequence[ClosedTrace]) -> None:
        """Updates their records. An output's exception becomes the error of that run's result."""
        reports = []
        for trace in traces:
            result = trace.result
            for alias in trace.aliases:
                self.uncommitted[alias] = ClosedRun(run_id=trace.trace_id)
            self.uncommitted[trace.trace_id] = trace.record
            if result.run is not None and result.verdict is not None:
                reports.append((result, self._report_of(trace, result.run, result.verdict)))
        for output in self._outputs:
            for result, report in reports:
                try:
                    output.add(report)
                except Exception as error:
                    result.error = error

    def commit(self, journal_end: int) -> None:
        """Raises `sqlite3.Error`, and then keeps everything for the next attempt."""
        if self.uncommitted:
            for output in self._outputs:
                self._items += output.flush()
            self._state.commit(self._items, list(self.uncommitted.items()), journal_end)
            self._items, self.uncommitted = [], {}

    def closed_run(self, key: bytes, journal_end: int) -> tuple[bytes, ClosedRun] | None:
        """The reported run that holds this trace or request, with its id. Raises `sqlite3.Error`."""
        found = self._state.runs_holding([key]).get(key)
        if key in self.uncommitted or (found and found[1][0] in self.uncommitted):
            self.commit(journal_end)
            found = self._state.runs_holding([key]).get(key)
        return found[1] if found else None

    def _report_of(self, trace: ClosedTrace, run: Trajectory, verdict: Verdict) -> Report:
        record = trace.record
        is_late = record.counted
        _withdraw(record, trace.result.disproved, verdict)
        # Late spans can raise a finding, but what they leave unknown changes no verdict that is already counted.
        new_findings = [
            finding
            for finding in verdict.findings
            if finding.identity not in record.reported and not (is_late and finding.level == "unknown")
        ]
        report = Report(
            run=run,
            verdict=verdict,
            record=record,
            evaluator=self._evaluator,
            fragments=trace.fragments,
            is_late=is_late,
            is_sampled=self._sampling.selects(trace.trace_id),
            new_findings=new_findings,
            withdrawn=trace.result.disproved,
            is_newly_unsafe=verdict.safety_pass is False and not record.unsafe,
            blamed=_newly_blamed(record, trace.result.blamed),
        )
        record.counted = True
        record.unsafe |= report.is_newly_unsafe
        _update_bases(record, verdict)
        record.reported += [finding.identity for finding in new_findings]
        if self._forwards and (record.forwarded or report.is_sampled or verdict.status == "fail"):
            report.to_forward = trace.fragments[trace.earlier_fragments :] if record.forwarded else trace.fragments
            record.forwarded = True
        return report


def _newly_blamed(record: ClosedRun, blamed: Sequence[Checked]) -> list[Checked]:
    """Notes them in the earlier turn's record, since each reading of that turn finds them again."""
    new = []
    for run, verdict in blamed:
        [finding] = verdict.findings
        if finding.level != "unknown" and (identity := f"{run.trace_id}:{finding.identity}") not in record.blamed:
            record.blamed.append(identity)
            new.append((run, verdict))
    return new


def _withdraw(record: ClosedRun, findings: Sequence[Finding], verdict: Verdict) -> None:
    """Afterwards each can be reported again, and a run that is no longer unsafe can page again."""
    for finding in findings:
        record.reported.remove(finding.identity)
        del record.bases[finding.identity]
        record.withdrawn.append(finding.identity)
        if finding.level == "critical" and verdict.safety_pass is not False:
            record.unsafe = False


def _update_bases(record: ClosedRun, verdict: Verdict) -> None:
    for finding in verdict.findings:
        if basis := basis_of(finding, verdict, len(record.refs)):
            earlier = record.bases.get(finding.identity)
            # Only the policy that it was reported under can disprove it.
            if earlier.versions == basis.versions if earlier else finding.identity not in record.reported:
                record.bases[finding.identity] = basis
