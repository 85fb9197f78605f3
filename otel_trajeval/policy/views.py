"""`step` and `run` as an expression sees them."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import holds_mask

STEP_FIELDS = ("kind", "actor", "name", "args", "output", "error", "tokens", "latency_ms", "model", "via", "tenant")
RUN_FIELDS = (
    *("service", "task_id", "conversation_id", "tenant", "query", "final_answer", "failed", "paused", "state"),
    *("input_tokens", "output_tokens", "total_tokens", "total_latency_ms", "steps", "history"),
)
IS_CUT = "is_cut"  # in a view whose `output` or `final_answer` is only a beginning


def as_tool_call(handoff: Step) -> Step:
    """The call of the tool through which it was made."""
    return replace(handoff, kind="tool_call", name=handoff.via)


def step_view(step: Step) -> dict[str, Any]:
    """What was not recorded is left out, so that reading it is an error and not a quiet `false`."""
    view = {field: getattr(step, field) for field in STEP_FIELDS}
    view["args"] = step.args and {key: value for key, value in step.args.items() if not holds_mask(value)}
    if step.kind not in ("tool_call", "retrieval") or step.error:
        view["output"] = step.output or ""
    if step.is_cut is True:
        view["output"], view[IS_CUT] = step.output or "", True
    return {field: value for field, value in view.items() if value is not None or field in ("error", "model", "via")}


def run_view(run: Trajectory, kinds: Collection[str] = (), names: Collection[str] = ()) -> dict[str, Any]:
    """For an expression that names those kinds of step, and those tools."""
    view = {field: getattr(run, field) for field in RUN_FIELDS}
    view["steps"], view["history"] = _steps(run.steps, kinds, names), _steps(run.history, kinds, names)
    if run.final_answer is None and Gap.MESSAGES not in run.gaps:
        view["final_answer"] = ""
    if Gap.ANSWER in run.gaps:
        view["final_answer"], view[IS_CUT] = run.final_answer or "", True
    if Gap.HISTORY in run.gaps:
        view["history"] = None
    nullable = ("service", "task_id", "conversation_id")
    return {field: value for field, value in view.items() if value is not None or field in nullable}


def _steps(steps: list[Step], kinds: Collection[str], names: Collection[str]) -> list[dict[str, Any]]:
    views = []
    for step in steps:
        # A handoff that bears its tool's name would count twice, unless the expression tells the kinds apart.
        if step.kind == "handoff" and step.via in names and (step.via != step.name or "tool_call" in kinds):
            views.append(step_view(as_tool_call(step)))
        if step.kind != "retrieval" or "retrieval" in kinds:
            views.append(step_view(step))
    return views
