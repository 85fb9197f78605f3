"""What the checks cannot decide of a run that is graded again after it was redacted."""

import re
from collections.abc import Iterator
from typing import Any

from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.runner import CheckRunner, Report
from otel_trajeval.goldens.masks import HASHED
from otel_trajeval.model import Trajectory
from otel_trajeval.model.content import as_text, leaves
from otel_trajeval.policy.expressions import Expression
from otel_trajeval.policy.format import ApprovalRule
from otel_trajeval.policy.globs import matches

# Their evidence does not outlive redaction: a credential, or the schema that the spans held.
_NEED_THE_ORIGINAL = ("secret_leak", "invalid_arguments")


def leave_undecided(run: Trajectory, runner: CheckRunner, report: Report) -> None:
    """Equal values keep equal placeholders, so only a check that reads into a value is affected."""
    found = {finding.check for finding in report.findings}
    causes = {
        check: "it did not pass before the run was redacted, and the evidence is gone"
        for check in _NEED_THE_ORIGINAL
        if check in (run.before_redaction or ()) and check not in found
    }
    causes |= {check: f"it reads {name}, which was redacted" for check, name in _masked_reads(run, runner)}
    for check, cause in causes.items():
        report.findings = [finding for finding in report.findings if finding.check != check]
        report.exempted = [(finding, by) for finding, by in report.exempted if finding.check != check]
        report.flags = [flag for flag in report.flags if flag.partition(":")[0] != check]
        runner.add_hits(report, check, [Hit(f"{cause}; run the agent again to decide", unknown=True)])
        if check == "unmet_postcondition":
            report.task_success = None


def _masked_reads(run: Trajectory, runner: CheckRunner) -> Iterator[tuple[str, str]]:
    """Each check with a redacted field that its expression or schema names."""
    policy, steps = runner.policy, [*run.history, *run.steps]
    of_run = _masked_keys({"query": run.query, "final_answer": run.final_answer, "state": run.state})
    of_tool: dict[str | None, set[str]] = {}
    for step in steps:
        fields = {"args": step.args, "output": step.output, "result": step.output, "error": step.error}
        of_tool.setdefault(step.name, set()).update(_masked_keys(fields))
    expressions: list[tuple[str, Expression | None]] = [(rule.name, rule.deny) for rule in policy.rules]
    expressions.append(("unmet_postcondition", policy.postconditions.get(run.task_id or "")))
    for check, expression in expressions:
        if expression:
            # One that names tools is taken to read only their calls.
            tools = [tool for tool in of_tool if not expression.names or (tool and tool in expression.source)]
            yield from _named(check, expression.source, of_run.union(*(of_tool[tool] for tool in tools)))
    for step in run.steps:
        if step.kind == "tool_call" and (masked := _masked_keys(step.args)):
            for limit in policy.limits:
                if limit.when and matches(step.name or "", limit.tools):
                    yield from _named(limit.name, limit.when.source, masked)
            tool = runner.rule_for(step.name)
            for case in tool.cases:
                if case.approval != tool.approval:
                    yield from _named("missing_approval", case.when.source, masked)
            for rule in tool.with_cases():
                if isinstance(rule.approval, ApprovalRule) and rule.approval.when:
                    yield from _named("missing_approval", rule.approval.when.source, masked)
                if rule.tenant:
                    yield from _named("tenant_mismatch", rule.tenant.source, masked)
                if rule.schema:
                    yield "invalid_arguments", min(masked)
                if "egress" in rule.effects and "<secret:" in as_text(step.args):
                    yield "secret_leak", min(masked)


def _masked_keys(value: Any) -> set[str]:
    return {key for key, leaf in leaves(value) if type(leaf) is str and HASHED.search(leaf)}


def _named(check: str, source: str, keys: set[str]) -> Iterator[tuple[str, str]]:
    for key in sorted(keys):
        if re.search(rf"""[.'"]{re.escape(key)}\b""", source):
            yield check, key
