"""Why a run failed, as the text of an assertion."""

from otel_trajeval.evaluation.records import Record, Reference
from otel_trajeval.goldens.alignment import ALLOWED, format_step
from otel_trajeval.model import Step
from otel_trajeval.model.content import printable

_SIGNS = {"same": " ", "changed": "~", "extra": "+", "missing": "-"}
_WIDTH = 70


def explain(record: Record) -> str:
    run, verdict = record.run, record.verdict
    status = "inconclusive" if record.ungraded and verdict.status == "pass" else verdict.status
    lines = [f"{status}: run {run.trace_id}" + f" of task {run.task_id}" * bool(run.task_id)]
    lines += [f"  {finding.level} {finding.check}: {finding.message}" for finding in verdict.findings]
    if record.failed and verdict.status != "fail":
        lines.append(f"  {record.failure}")
    if record.ungraded:
        lines.append(f"  {record.ungraded}")
    return "\n".join(map(printable, [*lines, "", *path_lines(record)]))


def path_lines(record: Record) -> list[str]:
    """Its calls, beside its golden's if it has one. A line that differs starts with a sign."""
    if record.golden:
        return side_by_side(record.run.steps, record.golden)
    acts = [pair for pair in enumerate(record.run.steps) if pair[1].kind not in ("llm_call", "agent_invoke")]
    return [f"  {index:4}  {_cell(step)}" for index, step in acts] or ["  It called no tool."]


def side_by_side(steps: list[Step], reference: Reference) -> list[str]:
    rows = [(" ", "step", "this run", reference.label)]
    for row in reference.alignment:
        got = "" if row.step is None else _cell(steps[row.step])
        want = "" if row.expected is None else _cell(reference.steps[row.expected])
        number = "" if row.step is None else str(row.step)
        sign = " " if row.note == ALLOWED else _SIGNS[row.kind]
        rows.append((sign, number, got, want + f"  <- {row.note}" * bool(row.note)))
    width = max(len(got) for _, _, got, _ in rows)
    return [f"{sign} {number:>4}  {got:{width}} | {want}".rstrip() for sign, number, got, want in rows]


def _cell(step: Step) -> str:
    text = printable(f"{step.actor}: " * bool(step.actor) + format_step(step) + " failed" * bool(step.error))
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 1]}…"
