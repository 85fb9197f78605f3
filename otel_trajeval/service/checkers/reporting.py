"""Works out what is new in a verdict, and notes it in the run's record."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.config.loading import Config
from otel_trajeval.evaluation import Checked
from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.model.verdict import Exempted
from otel_trajeval.service.checkers.early import early_key, was_reported_early
from otel_trajeval.service.checkers.messages import Fragments, Outcome, Trace
from otel_trajeval.service.checkers.withdrawal import basis_of
from otel_trajeval.service.outputs import Report


class Result(Struct):
    trace: Trace
    outcome: Outcome
    run: Trajectory
    verdict: Verdict | None = None
    disproved: Sequence[Finding] = ()
    blamed: Sequence[Checked] = ()  # later turns that were checked before this one


class Reporter:
    def __init__(self, config: Config) -> None:
        self._evaluator, self._sampling = config.evaluator, config.processor.sampling
        self._forwards = config.forwards_kept_traces

    def report_of(self, result: Result) -> Report | None:
        """None when there is nothing to say."""
        trace, run, verdict = result.trace, result.run, result.verdict
        if verdict is None:
            return None
        record, is_early = trace.record, trace.purpose == "look"
        is_late = record.counted
        _withdraw(record, result.disproved, verdict)
        # Late spans can raise a finding, but what they leave unknown changes no verdict that is already counted.
        new_findings = [
            finding
            for finding in verdict.findings
            if finding.identity not in record.reported
            and not (is_late and finding.level == "unknown")
            and not was_reported_early(finding, run, record)
        ]
        if is_early and not new_findings:
            return None
        fragments = Fragments(trace.blocks)
        report = Report(
            run=run,
            verdict=verdict,
            record=record,
            evaluator=self._evaluator,
            fragments=fragments,
            is_late=is_late,
            is_early=is_early,
            is_sampled=self._sampling.selects(trace.trace_id),
            new_findings=new_findings,
            withdrawn=result.disproved,
            is_newly_unsafe=verdict.safety_pass is False and not record.unsafe,
            blamed=_newly_blamed(record, result.blamed),
        )
        record.unsafe |= report.is_newly_unsafe
        _update_bases(record, verdict, new_findings, len(fragments if is_early else record.refs))
        record.reported += [finding.identity for finding in new_findings]
        if is_early:
            record.early += [early_key(finding, run, finding.steps[-1]) for finding in new_findings if finding.steps]
            return report
        record.counted = True
        if verdict.exempted:
            report.newly_exempted = _newly_exempted(record, verdict.exempted)
        if not is_late and (report.is_sampled or (self._sampling.flagged and verdict.status == "fail")):
            report.stratum = "uniform" if report.is_sampled else "flagged"
        if self._forwards and (record.forwarded or report.is_sampled or verdict.status == "fail"):
            report.to_forward = fragments[trace.earlier_fragments :] if record.forwarded else fragments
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


def _newly_exempted(record: ClosedRun, exempted: list[Exempted]) -> list[tuple[str, str, int]]:
    totals = Counter[tuple[str, str]]()
    for one in exempted:
        totals[one.check, one.level] += one.findings
    new = []
    for (check, level), total in totals.items():
        if (more := total - record.exempted.get(f"{check}:{level}", 0)) > 0:
            record.exempted[f"{check}:{level}"] = total
            new.append((check, level, more))
    return new


def _withdraw(record: ClosedRun, findings: Sequence[Finding], verdict: Verdict) -> None:
    """Afterwards each can be reported again, and a run that is no longer unsafe can page again."""
    for finding in findings:
        record.reported.remove(finding.identity)
        del record.bases[finding.identity]
        record.withdrawn.append(finding.identity)
        record.early = [key for key in record.early if not key.startswith(f"{finding.check}:{finding.level}:")]
        if finding.level == "critical" and verdict.safety_pass is not False:
            record.unsafe = False


def _update_bases(record: ClosedRun, verdict: Verdict, new_findings: list[Finding], fragments: int) -> None:
    for finding in verdict.findings:
        if basis := basis_of(finding, verdict, fragments):
            earlier = record.bases.get(finding.identity)
            # Only the policy that it was reported under can disprove it.
            if earlier.versions == basis.versions if earlier else finding in new_findings:
                record.bases[finding.identity] = basis
