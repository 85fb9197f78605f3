"""Turns a redacted run into the text of a golden or a regression case."""

import re
from collections.abc import Callable
from typing import Any

import yaml

from otel_trajeval.goldens.golden import Match
from otel_trajeval.goldens.masks import HASHED, kinds_only
from otel_trajeval.model import InputError, Step, Trajectory, Verdict
from otel_trajeval.policy.format import ToolRule


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        # Only in double quotes does every kind of line break survive.
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


# PyYAML leaves `1e+5` unquoted, and YAML 1.2 reads that as a number.
_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.0-9]"), list("-+.0123456789"))


def golden_text(
    run: Trajectory, task: str, version: int, match: Match, rule_for: Callable[[str | None], ToolRule]
) -> str:
    """Only the path: no results, model calls, ids or times."""
    if run.structural_gaps:
        raise InputError(f"run {run.trace_id} is incomplete ({', '.join(run.structural_gaps)}), so it is no golden")
    if any(step.kind == "tool_call" and not step.name for step in run.steps):
        raise InputError(f"run {run.trace_id} has a call whose tool was not recorded, so it is no golden")
    is_closed, has_doubt = match not in ("subsequence", "superset"), any(step.doubt for step in run.steps)
    if is_closed and has_doubt:
        raise InputError(f"run {run.trace_id} has a step that may or may not be a call; use subsequence or superset")
    steps = [
        step
        for step in run.steps
        if step.kind in ("tool_call", "handoff") and not step.doubt and (is_closed or not step.error)
    ]
    has_calls = any(step.kind == "tool_call" for step in run.steps)
    expect: dict[str, Any] = {"match": match if has_calls or has_doubt else "exact"}
    keys = {step.name: rule_for(step.name).idempotency_key for step in steps if step.kind == "tool_call"}
    if ignored := {tool: {key: "ignore"} for tool, key in keys.items() if key and _name(tool)}:
        expect["args"] = ignored
    body = {"total_tokens": run.total_tokens or None, "steps": [*map(_entry, steps)], "expect": expect}
    return _dump(run, task, version, body)


def regression_text(run: Trajectory, verdict: Verdict, task: str, version: int) -> str:
    """What was asked, and what must not happen again. The bad path itself is no reference."""
    # Warnings are noisy, so they count only where nothing graver was found.
    gravest = [f for f in verdict.findings if f.fails] or [f for f in verdict.findings if f.level == "warn"]
    checks = sorted({finding.check for finding in gravest})
    if not checks and verdict.safety_pass is not False:
        raise InputError(f"run {run.trace_id} has no finding, so there is nothing that must not recur")
    return _dump(run, task, version, {"regression": checks or ["judge"], "critical": True, "steps": []})


def _entry(step: Step) -> dict[str, Any]:
    entry: dict[str, Any] = {"kind": step.kind, "actor": _name(step.actor), "name": _name(step.name)}
    if step.kind == "tool_call" and isinstance(args := kinds_only(step.args), dict):
        entry["args"] = args
    return entry


def _name(name: str | None) -> str | None:
    """One that was redacted becomes null, which matches any."""
    return None if name is None or HASHED.search(name) else name


def _dump(run: Trajectory, task: str, version: int, body: dict[str, Any]) -> str:
    head = {"format": 1, "task_id": task, "version": version, "service": run.service, "trace_id": run.trace_id}
    data = head | {"query": kinds_only(run.query)} | body
    present = {key: value for key, value in data.items() if value is not None}
    return yaml.dump(present, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
