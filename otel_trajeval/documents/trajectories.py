"""Trajectories that people typed, or that `show` printed."""

from typing import Any, TypeVar

from otel_trajeval.documents.document import Document
from otel_trajeval.documents.typed import Checker
from otel_trajeval.model import Gap, Trajectory
from otel_trajeval.model.content import as_text

T = TypeVar("T", bound=Trajectory)


def read_trajectory(document: Document, kind: type[T], *, omitted_args: dict[str, Any] | None) -> T:
    """Totals that the file leaves out are summed from its steps."""
    data = document.data
    if not isinstance(data, dict):
        return Checker(document).require(kind)
    if isinstance(gaps := data.get("gaps"), list) and Gap.ARGUMENTS in gaps:
        omitted_args = None
    for key in ("steps", "history"):
        for step in data[key] if isinstance(data.get(key), list) else ():
            if isinstance(step, dict):
                _tidy(step, omitted_args)
    trajectory = Checker(document).require(kind)
    _sum_totals(trajectory, data)
    return trajectory


def _tidy(step: dict[str, Any], omitted_args: dict[str, Any] | None) -> None:
    if step.get("kind") in ("tool_call", "approval"):
        step.setdefault("args", omitted_args)
    for key in ("output", "schema"):
        if step.get(key) is not None:
            step[key] = as_text(step[key])
    if isinstance(error := step.get("error"), bool) or error == "":
        step["error"] = "error" if error else None
    for key in ("tokens", "latency_ms"):
        if step.get(key) is None:
            step.pop(key, None)


def _sum_totals(trajectory: Trajectory, given: dict[str, Any]) -> None:
    steps = trajectory.steps
    for step in steps:
        step.tokens = step.tokens or (step.input_tokens or 0) + (step.output_tokens or 0)
    if "input_tokens" not in given:
        trajectory.input_tokens = sum(step.input_tokens or 0 for step in steps)
    if "output_tokens" not in given:
        trajectory.output_tokens = sum(step.output_tokens or 0 for step in steps)
    if "total_tokens" not in given:
        both_ways = (trajectory.input_tokens or 0) + (trajectory.output_tokens or 0)
        trajectory.total_tokens = max(both_ways, sum(step.tokens for step in steps))
    if "total_latency_ms" not in given:
        trajectory.total_latency_ms = sum(step.latency_ms for step in steps)
