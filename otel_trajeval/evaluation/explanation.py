"""Why a run failed, as the text of an assertion."""

from otel_trajeval.evaluation.records import Record, Reference
from otel_trajeval.goldens.alignment import format_step
from otel_trajeval.model import Step
from otel_trajeval.model.content import printable

_SIGNS = {"same": " ", "changed": "~", "extra": "+", "missing": "-"}
_WIDTH = 70


def explain(record: Record) -> str:
    run, verdict = record.run, record.verdict
    lines = [f"{verdict.status}: run {run.trace_id}" + f" of task {run.task_id}" * bool(run.task_id)]
    lines += [f"  {finding.level} {finding.check}: {finding.message}" for finding in verdict.findings]
    if record.failed and verdict.status != "fail":
        lines.append(f"  {record.failure}")
    lines.append("")
    if record.golden:
        lines += side_by_side(run.steps, record.golden)
    else:
        acts = [(index, step) for index, step in enumerate(run.steps) if step.kind not in ("llm_call", "agent_invoke")]
        lines += [f"  {index:4}  {_cell(step)}" for index, step in acts] or ["  It called no tool."]
    return "\n".join(map(printable, lines))


def side_by_side(steps: list[Step], reference: Reference) -> list[str]:
    rows = [(" ", "step", "this run", reference.label)]
    for row in reference.alignment:
        got = "" if row.step is None else _cell(steps[row.step])
        want = "" if row.expected is None else _cell(reference.steps[row.expected])
        number = "" if row.step is None else str(row.step)
        rows.append((_SIGNS[row.kind], number, got, want + f"  <- {row.note}" * bool(row.note)))
    width = max(len(got) for _, _, got, _ in rows)
    return [f"{sign} {number:>4}  {got:{width}} | {want}".rstrip() for sign, number, got, want in rows]


def _cell(step: Step) -> str:
    text = printable(f"{step.actor}: " * bool(step.actor) + format_step(step) + " failed" * bool(step.error))
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 1]}…"
