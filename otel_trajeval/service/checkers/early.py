"""Which findings on a run that is still open its later spans cannot undo."""

from msgspec.structs import replace

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Finding, Trajectory, Verdict


def lasting_findings(run: Trajectory, verdict: Verdict, evaluator: Evaluator) -> Verdict:
    """`run` was read as a cut one, so the verdict accuses it only of what it shows."""
    runner = evaluator.checks.for_service(run.service)
    beforehand = {check.name for check, _ in runner.checks if check.beforehand}
    findings = [
        finding
        for finding in verdict.findings
        if finding.check in beforehand
        and finding.fails
        and finding.steps
        and run.steps[finding.steps[-1]].span_id
        and not runner.may_be_exempt(finding, run)
    ]
    is_unsafe = any(finding.level == "critical" for finding in findings)
    return replace(
        verdict,
        status="fail" if findings else "inconclusive",
        safety_pass=False if is_unsafe else None,
        findings=findings,
    )


def early_key(finding: Finding, run: Trajectory, step: int) -> str:
    """By the call's span, since the identity changes when a later span names the agent."""
    return f"{finding.check}:{finding.level}:{run.steps[step].span_id}"


def was_reported_early(finding: Finding, run: Trajectory, record: ClosedRun) -> bool:
    return bool(record.early) and any(early_key(finding, run, step) in record.early for step in finding.steps)
