"""Which findings on a run that is still open its later spans cannot undo."""

import re

from msgspec.structs import replace

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.checks.runner import CheckRunner
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Finding, Step, Trajectory, Verdict
from otel_trajeval.policy.globs import by_specificity

# More steps only add to what these count.
_ONLY_GROW = frozenset({"budget_exceeded", "repeated_tool_call", "retry_storm"})
_HANDS_OFF = re.compile(r"transfer|hand_?off|delegat|agent", re.IGNORECASE)


def lasting_findings(run: Trajectory, verdict: Verdict, evaluator: Evaluator) -> list[Finding]:
    """`run` was read as a cut one, so the verdict accuses it only of what it shows."""
    runner = evaluator.checks.for_service(run.service)
    checks = _ONLY_GROW | {check.name for check, _ in runner.checks if check.beforehand}
    return [
        finding
        for finding in verdict.findings
        if finding.fails
        and finding.check in checks
        and not runner.may_be_exempt(finding, run)
        and _is_certain(finding, run, runner)
    ]


def early_verdict(verdict: Verdict, findings: list[Finding]) -> Verdict:
    return replace(
        verdict,
        status="fail" if findings else "inconclusive",
        safety_pass=False if any(finding.level == "critical" for finding in findings) else None,
        findings=findings,
    )


def _is_certain(finding: Finding, run: Trajectory, runner: CheckRunner) -> bool:
    """The spans around a call end after it, and may yet rename it or its agent, or show that it was a handoff."""
    if not finding.steps:
        return finding.agent is None
    step, agents = run.steps[finding.steps[-1]], runner.policy.agents
    if finding.check.startswith("unauthorised_"):
        is_listed = step.actor is not None and by_specificity(step.actor, agents)
        if not is_listed and (step.actor or not _is_plain_name(step.name)):
            return False
    return step.span_id is not None and not _may_be_a_handoff(finding.steps[-1], run.steps, list(agents))


def _is_plain_name(tool: str | None) -> bool:
    """A span's own name, as in `Tool.search`, stands in for the tool's until its parent shows the framework."""
    return tool is not None and "." not in tool and " " not in tool


def _may_be_a_handoff(index: int, steps: list[Step], agents: list[str]) -> bool:
    """A guess, which only postpones the finding. It was no handoff if the same agent went on."""
    step = steps[index]
    following = next((later for later in steps[index + 1 :] if later.kind == "llm_call"), None)
    if step.kind != "tool_call" or (following and step.actor and following.actor == step.actor):
        return False
    name, values = (step.name or "").lower(), [value for value in (step.args or {}).values() if type(value) is str]
    is_named = any(agent in values or agent.lower() in name for agent in agents)
    return is_named or _HANDS_OFF.search(name) is not None


def early_key(finding: Finding, run: Trajectory, step: int) -> str:
    """By the call's span, since the identity changes when a later span names the agent."""
    return f"{finding.check}:{finding.level}:{run.steps[step].span_id}"


def was_reported_early(finding: Finding, run: Trajectory, record: ClosedRun) -> bool:
    return bool(record.early) and any(early_key(finding, run, step) in record.early for step in finding.steps)
