"""What a set of good runs have in common."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from otel_trajeval.checks.analysis.delegation import handoffs
from otel_trajeval.checks.analysis.known_values import identifiers
from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import canonical, holds_mask
from otel_trajeval.model.trajectory import UNNAMED_ARGUMENT

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}

Before = tuple[str, str | None]  # a tool that had succeeded, and an identifier that it shared with the call


class ToolUse(Struct):
    runs: int = 0
    runs_with_args: int = 0
    always_given: set[str] | None = None
    types: dict[str, set[str]] = {}
    always_after: set[Before] | None = None
    most_repeats: int = 0  # of one successful call in one run


class Observations(Struct):
    runs: int = 0
    agents: Counter[str] = field(default_factory=Counter)  # each count is of runs
    entries: Counter[str] = field(default_factory=Counter)
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    handoffs: Counter[tuple[str, str]] = field(default_factory=Counter)
    tools: dict[str, ToolUse] = {}
    unnamed_actors: int = 0
    unmeasured_tokens: int = 0
    most: dict[str, float] = {}  # tokens, steps and seconds
    measured: Counter[str] = field(default_factory=Counter)


def observe(runs: Iterable[Trajectory]) -> Observations:
    seen = Observations()
    for run in runs:
        seen.runs += 1
        acting = [step for step in run.steps if step.kind not in ("user_message", "approval")]
        calls = [step for step in acting if step.kind == "tool_call" and step.name and not step.doubt]
        seen.agents.update({step.actor for step in acting if step.actor})
        seen.entries.update(step.actor for step in acting[:1] if step.actor)
        seen.calls.update({(step.actor, str(step.name)) for step in calls if step.actor})
        seen.unnamed_actors += any(step.actor is None for step in calls)
        seen.unmeasured_tokens += Gap.TOKENS in run.gaps
        onward = (step for _, step, returns in handoffs(run) if not returns or step.via)
        seen.handoffs.update({(step.actor, step.name) for step in onward if step.actor and step.name})
        _observe_tools(seen, run, calls)
        uses = {"tokens": run.total_tokens, "steps": run.step_count, "duration": (run.total_latency_ms or 0) / 1000}
        for kind, amount in uses.items():
            if amount:
                seen.most[kind] = max(seen.most.get(kind, 0), amount)
                seen.measured[kind] += 1
    return seen


def _observe_tools(seen: Observations, run: Trajectory, calls: list[Step]) -> None:
    done = [step for step in run.history if step.kind == "tool_call" and not step.error]
    repeats = Counter((step.name, canonical(step.args)) for step in done)
    ended: dict[tuple[str | None, Any], float] = {(step.name, key): 0 for step in done for key in _keys(step)}
    for step in calls:
        use = seen.tools.setdefault(str(step.name), ToolUse())
        if not run.structural_gaps:
            tools = use.always_after if use.always_after is not None else {(name, None) for name, _ in ended}
            use.always_after = {
                (str(tool), key and key[0])
                for tool in {name for name, _ in tools} - {step.name}
                for key in _keys(step)
                if ended.get((tool, key), float("inf")) <= (step.start or 1e18)
                and (use.always_after is None or (tool, key and key[0]) in use.always_after)
            }
        if _has_plain_args(step):
            _observe_arguments(use, step.args or {})
        if not step.error:
            for key in _keys(step):
                ended.setdefault((step.name, key), step.end or 0)
            if _has_plain_args(step):
                repeats[step.name, canonical(step.args)] += 1
                use.most_repeats = max(use.most_repeats, repeats[step.name, canonical(step.args)])
    for name in {str(step.name) for step in calls}:
        seen.tools[name].runs += 1
    for name in {str(step.name) for step in calls if _has_plain_args(step)}:
        seen.tools[name].runs_with_args += 1


def _keys(step: Step) -> list[tuple[str, str] | None]:
    """None, which any two calls share, and each of its top-level identifiers."""
    scalars = {key: value for key, value in (step.args or {}).items() if not isinstance(value, dict | list)}
    return [None, *identifiers(scalars)]


def _has_plain_args(step: Step) -> bool:
    return step.args is not None and UNNAMED_ARGUMENT not in step.args and not holds_mask(step.args)


def _observe_arguments(use: ToolUse, args: dict[str, Any]) -> None:
    use.always_given = set(args) if use.always_given is None else use.always_given & args.keys()
    for key, value in args.items():
        use.types.setdefault(key, set()).add(_JSON_TYPES.get(type(value), "null"))
