"""What a row says of its path in short, so that totals need not read every step."""

from otel_trajeval.history.schema import Call, PathStep
from otel_trajeval.model import Finding, Level, Step

_FORBIDDING = ("unauthorised_tool", "unauthorised_handoff")


def calls_of(path: list[PathStep], findings: list[Finding]) -> list[Call]:
    levels = forbidden_steps(findings)
    calls: list[Call] = []
    callers: dict[tuple[str, str | None], set[str | None]] = {}
    for index, step in enumerate(path):
        if step.kind == "tool_call" or step.kind == "handoff":
            call = Call(step.actor, step.name, step.kind == "handoff" or None, step.error is not None or None)
            call.duration_ms = (step.duration_us + 500) // 1000 if step.duration_us else None
            call.forbidden = levels.get(index)
            if earlier := callers.setdefault((step.kind, step.name), set()):
                call.repeats = "edge" if step.actor in earlier else "name"
            earlier.add(step.actor)
            calls.append(call)
    return calls


def agents_of(path: list[PathStep]) -> list[str]:
    names = {step.actor for step in path if step.kind != "user_message"}
    names.update([step.name for step in path if step.kind == "handoff"])
    return sorted([name for name in names if name])


def forbidden_steps(findings: list[Finding]) -> dict[int, Level]:
    """The calls that their agents may not make, each with its finding's level."""
    return {
        step: finding.level
        for finding in findings
        if finding.check in _FORBIDDING and "unknown" not in (finding.level, finding.shadow)
        for step in finding.steps
    }


def last_error(steps: list[Step]) -> int | None:
    """The step to blame for a run that ended in an error. An agent's span only repeats that of the call beneath it."""
    failed = [index for index, step in enumerate(steps) if step.error is not None]
    calls = [index for index in failed if steps[index].kind not in ("agent_invoke", "handoff")]
    return (calls or failed)[-1] if failed else None
