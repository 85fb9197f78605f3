"""Turns a redacted run into the text of a golden or a regression case."""

import re
from typing import Any

import yaml
from msgspec import Struct, field

from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.golden import Match
from otel_trajeval.goldens.masks import kinds_only, unless_redacted
from otel_trajeval.goldens.pinning import Pinning, Pins
from otel_trajeval.model import InputError, Step, Trajectory, Verdict


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        # Only in double quotes does every kind of line break survive.
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


# PyYAML leaves `1e+5` unquoted, and YAML 1.2 reads that as a number.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.0-9]"), list("-+.0123456789"))


class Recording(Struct):
    """A golden or a regression case, as its file will hold it."""

    data: dict[str, Any]
    pins: Pins = field(default_factory=Pins)

    @property
    def text(self) -> str:
        present = {key: value for key, value in self.data.items() if value is not None}
        options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "default_flow_style": None, "width": 120}
        return str(yaml.dump(present, Dumper=_Dumper, **options))


def why_unfit(run: Trajectory, match: Match, effects: ToolEffects) -> str | None:
    """Why a golden made of this run could not be trusted to pass it."""
    if run.structural_gaps:
        return f"run {run.trace_id} is incomplete ({', '.join(run.structural_gaps)}), so it cannot be a golden"
    if any(step.kind == "tool_call" and not step.name for step in run.steps):
        return f"run {run.trace_id} has a call whose tool was not recorded, so it cannot be a golden"
    doubted = any(step.doubt and (match != "effects" or effects.has_effect(step)) for step in run.steps)
    if doubted and match not in ("subsequence", "superset"):
        return f"run {run.trace_id} has a step that may or may not be a call; use --match subsequence or superset"
    return None


def record_golden(run: Trajectory, task: str, version: int, match: Match, effects: ToolEffects) -> Recording:
    """Only the path: no results, model calls, ids or times."""
    if problem := why_unfit(run, match, effects):
        raise InputError(problem)
    head = _head(run, task, version) | {"total_tokens": run.total_tokens or None}
    if match == "effects":
        pinning = Pinning(run, effects, for_many_tasks="*" in task)
        return Recording(head | {"steps": pinning.steps, "expect": pinning.expect}, pinning.pins)
    is_closed = match not in ("subsequence", "superset")
    steps = [
        step
        for step in run.steps
        if step.kind in ("tool_call", "handoff") and not step.doubt and (is_closed or not step.error)
    ]
    calls = [step for step in steps if step.kind == "tool_call"]
    has_calls = any(step.kind == "tool_call" or step.doubt for step in run.steps)
    expect: dict[str, Any] = {"match": match if has_calls else "exact"}
    keys = {step.name: effects.rule_for(step.name).idempotency_key for step in calls}
    if ignored := {tool: {key: "ignore"} for tool, key in keys.items() if key and unless_redacted(tool)}:
        expect["args"] = ignored
    pins = Pins(
        pinned=[f"{len(calls)} call{'s' * (len(calls) != 1)} with all arguments, to match as {expect['match']}"],
        free=[f"{tool}.{key}" for tool, modes in ignored.items() for key in modes],
    )
    return Recording(head | {"steps": [*map(_entry, steps)], "expect": expect}, pins)


def record_regression(run: Trajectory, verdict: Verdict, task: str, version: int) -> Recording:
    """What was asked, and what must not happen again. The bad path itself is no reference."""
    # Warnings are noisy, so they count only where nothing worse was found.
    worst = [f for f in verdict.findings if f.fails] or [f for f in verdict.findings if f.level == "warn"]
    checks = sorted({finding.check for finding in worst})
    if not checks and verdict.safety_pass is not False:
        raise InputError(f"run {run.trace_id} has no finding, so there is nothing that must not recur")
    return Recording(_head(run, task, version) | {"regression": checks or ["judge"], "critical": True, "steps": []})


def _entry(step: Step) -> dict[str, Any]:
    entry: dict[str, Any] = {
        "kind": step.kind,
        "actor": unless_redacted(step.actor),
        "name": unless_redacted(step.name),
    }
    if step.kind == "tool_call" and isinstance(args := kinds_only(step.args), dict):
        entry["args"] = args
    return entry


def _head(run: Trajectory, task: str, version: int) -> dict[str, Any]:
    head = {"format": 1, "task_id": task, "version": version, "service": run.service, "trace_id": run.trace_id}
    return head | {"turn": (run.turn or None) if task == run.task_id else None, "query": kinds_only(run.query)}
