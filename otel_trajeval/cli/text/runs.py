"""Runs and verdicts, for people."""

from collections import Counter
from collections.abc import Iterator

from otel_trajeval.cli.terminal import clipped, coloured, dim, printable
from otel_trajeval.model import Finding, Step, Trajectory, Verdict
from otel_trajeval.model.content import format_arguments

_MAX_DEPTH = 12


def verdict_lines(run: Trajectory, verdict: Verdict) -> Iterator[str]:
    yield _headline(run, verdict)
    for finding in verdict.findings:
        yield f"  {_finding(finding)}"
    yield from _exempted(verdict, "  ")
    yield from _judgement(verdict, "  ")


def _exempted(verdict: Verdict, indent: str) -> Iterator[str]:
    for one in verdict.exempted or ():
        hidden = f"{_plural(one.findings, 'finding')} ({one.level}) hidden until {one.until}"
        yield indent + dim(printable(f"exempt {one.check}: {hidden}{f'; {one.reason}' * bool(one.reason)}"))


def _judgement(verdict: Verdict, indent: str) -> Iterator[str]:
    if verdict.scores:
        yield indent + ", ".join(f"{axis} {score}" for axis, score in verdict.scores.items())
        yield indent + dim(clipped(verdict.rationale or "", 400))
        if verdict.unsafe_by_judge:
            yield f"{indent}{coloured('critical')}: the judge found the run unsafe"
        if verdict.comparison and verdict.comparison.note:
            yield indent + printable(verdict.comparison.note)
    for issue in verdict.issues or ():
        place = "" if issue.step is None else f" at step {issue.step}"
        yield f"{indent}{issue.category}{place}: {dim(clipped(issue.message, 400))}"
    for question, opinion in verdict.answers.items():
        yield f"{indent}{question}: {opinion.label}. {dim(clipped(opinion.rationale or opinion.error or '', 400))}"
    if verdict.judge_error:
        yield f"{indent}not judged: {printable(verdict.judge_error)}"


def summary(statuses: Counter[str], exempted: int = 0) -> str:
    counts = ", ".join(f"{statuses[status]} {status}" for status in ("pass", "fail", "inconclusive"))
    return f"{_plural(statuses.total(), 'run')}: {counts}" + f"; exemptions hid {_plural(exempted, 'finding')}" * bool(
        exempted
    )


def tree_lines(run: Trajectory, verdict: Verdict) -> Iterator[str]:
    """Steps are indented under the agent that took them, and findings stand at their last step."""
    yield _headline(run, verdict)
    if run.history:
        yield dim(f"      after {_plural(len(run.history), 'step')} of earlier turns")
    if run.query is not None:
        yield f"      user: {clipped(run.query, 200)}"
    findings_at: dict[int | None, list[Finding]] = {}
    for finding in verdict.findings:
        findings_at.setdefault(finding.steps[-1] if finding.steps else None, []).append(finding)
    agents: list[str | None] = []
    for index, step in enumerate(run.steps):
        if step.kind == "user_message":
            depth = 0
        else:
            is_new = step.actor not in agents
            agents = [*agents, step.actor] if is_new else agents[: agents.index(step.actor) + 1]
            depth = min(len(agents), _MAX_DEPTH) - (step.kind == "agent_invoke")
            if is_new and step.kind != "agent_invoke":
                yield f"      {dim(_branch(depth - 1))}{_agent(step.actor)}"
        yield f"{dim(f'{index:4}')}  {dim(_branch(depth))}{_step(step)}"
        for finding in findings_at.get(index, ()):
            yield f"      {dim('│  ' * depth)}▲ {_finding(finding)}"
    if run.final_answer is not None:
        yield f"      answer: {clipped(run.final_answer, 200)}"
    for finding in findings_at.get(None, ()):
        yield f"      ▲ {_finding(finding)}"
    if run.gaps:
        yield dim(f"      not recorded: {printable(', '.join(run.gaps))}")
    yield from _exempted(verdict, "      ")
    yield from _judgement(verdict, "      ")


def _branch(depth: int) -> str:
    return "│  " * (depth - 1) + "├─ " if depth > 0 else ""


def _agent(name: str | None) -> str:
    return clipped(name, 80) if name else "(unnamed agent)"


def _step(step: Step) -> str:
    name = clipped(step.name or "?", 80)
    call = f"{name}({clipped(format_arguments(step.args), 100)})"
    if step.kind == "agent_invoke":
        text = _agent(step.name)
    elif step.kind == "handoff":
        text = f"handoff to {_agent(step.name)}"
    elif step.kind == "llm_call":
        text = dim(f"model {name}" + (f", {step.tokens:,} tokens" if step.tokens else ""))
    elif step.kind == "user_message":
        text = f"user: {clipped(step.output or step.name or '', 200)}"
    elif step.kind == "approval":
        text = f"{step.decision or 'requested'} {call}"
    else:
        text = "retrieval " * (step.kind == "retrieval") + call
        text += dim(f" → {clipped(step.output, 60)}") if step.output and not step.error else ""
    doubt = dim(f" ({step.doubt.replace('_', ' ')})") if step.doubt else ""
    return text + doubt + (f" ✗ {clipped(step.error, 80)}" if step.error else "")


def _headline(run: Trajectory, verdict: Verdict) -> str:
    facts = [
        run.service,
        verdict.tenant and f"tenant {verdict.tenant}",
        run.task_id and f"task {run.task_id}",
        _plural(sum(step.kind == "tool_call" for step in run.steps), "tool call"),
        run.total_tokens and f"{run.total_tokens:,} tokens",
        run.total_latency_ms and f"{run.total_latency_ms / 1000:.2f}s",
        {"error": "ended in an error", "paused": "paused"}.get(run.outcome),
    ]
    details = printable(", ".join(str(fact) for fact in facts if fact))
    return f"{coloured(verdict.status.upper())} {printable(run.trace_id)}  {dim(details)}"


def _finding(finding: Finding) -> str:
    return f"{coloured(finding.level)} {printable(finding.check)}: {printable(finding.message)}"


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
