"""What a set of good runs have in common."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct, field

from otel_trajeval.checks.analysis.delegation import handoffs
from otel_trajeval.checks.analysis.known_values import identifiers
from otel_trajeval.checks.errors import failure_of
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.learn.general_tools import General, recognise
from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import canonical, holds_mask
from otel_trajeval.model.trajectory import UNNAMED_ARGUMENT
from otel_trajeval.policy.format import Errors

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}

Before = tuple[str, str | None]  # a tool that had succeeded, and an identifier that it shared with the call
_Call = tuple[str | None, int]  # a tool, and a hash of its arguments


class ToolUse(Struct):
    runs: int = 0
    runs_with_args: int = 0
    always_given: set[str] | None = None
    types: dict[str, set[str]] = {}
    always_after: set[Before] | None = None
    most_repeats: int = 0  # of one call in one conversation, counting those that failed but may have gone through
    longest_loop: int = 0
    has_hidden_args: bool = False
    may_repeat: bool = False
    general: General | None = None


class Observations(Struct):
    runs: int = 0
    agents: Counter[str] = field(default_factory=Counter)  # each count is of runs
    entries: Counter[str] = field(default_factory=Counter)
    calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    handoffs: Counter[tuple[str, str]] = field(default_factory=Counter)
    tools: dict[str, ToolUse] = {}
    unnamed_actors: int = 0
    unmeasured_tokens: int = 0
    most_retries: int = 0  # when that is more than the default allows
    most: dict[str, float] = {}  # tokens, steps and seconds
    measured: Counter[str] = field(default_factory=Counter)


def observe(runs: Iterable[Trajectory]) -> Observations:
    seen, checks = Observations(), Evaluator.load(None)
    conversations: dict[str, Counter[_Call]] = {}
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
        made = conversations.setdefault(run.conversation_id, Counter()) if run.conversation_id else Counter()
        _observe_repeats(seen, run, made)
        _observe_loops(seen, checks.evaluate(run).structural_flags)
        uses = {"tokens": run.total_tokens, "steps": run.step_count, "duration": (run.total_latency_ms or 0) / 1000}
        for kind, amount in uses.items():
            if amount:
                seen.most[kind] = max(seen.most.get(kind, 0), amount)
                seen.measured[kind] += 1
    return seen


def _observe_tools(seen: Observations, run: Trajectory, calls: list[Step]) -> None:
    done = [step for step in run.history if step.kind == "tool_call" and not step.error]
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
        if use.general is None or use.general.argument is None:
            use.general = recognise(str(step.name), step.args) or use.general
        if _has_plain_args(step):
            _observe_arguments(use, step.args or {})
        else:
            use.has_hidden_args = True
        if not step.error:
            for key in _keys(step):
                ended.setdefault((step.name, key), step.end or 0)
    for name in {str(step.name) for step in calls}:
        seen.tools[name].runs += 1
    for name in {str(step.name) for step in calls if _has_plain_args(step)}:
        seen.tools[name].runs_with_args += 1


def _observe_repeats(seen: Observations, run: Trajectory, made: Counter[_Call]) -> None:
    """`made` counts the calls of the conversation's other runs, which this one's history may show again."""
    history = (step for step in run.history if step.kind == "tool_call")
    for call, count in Counter(_as_call(step) for step in history if _may_have_run(step)).items():
        made[call] = max(made[call], count)
    for step in run.steps:
        if step.kind == "tool_call" and step.name in seen.tools:
            call, use = _as_call(step), seen.tools[step.name]
            use.most_repeats = max(use.most_repeats, made[call] + 1)
            made[call] += _may_have_run(step)
    calls = [step for step in (*run.history, *run.steps) if step.kind == "tool_call"]
    counts = Counter(step.name for step in calls)
    # A call with hidden arguments may be the same as any other.
    for name in {step.name for step in calls if step.args is None or holds_mask(step.args)} & seen.tools.keys():
        seen.tools[str(name)].may_repeat |= counts[name] > 1


def _as_call(step: Step) -> _Call:
    return step.name, hash(canonical(step.args))


def _may_have_run(step: Step) -> bool:
    return not step.error or step.receipt is not None or failure_of(step, Errors()).may_have_applied


def _observe_loops(seen: Observations, flags: list[str]) -> None:
    """These runs are said to be good, so what the default checks take for a loop is allowed."""
    for flag in flags:
        check, _, rest = flag.partition(":")
        tool, _, count = rest.rpartition(":")
        if check == "repeated_tool_call" and tool in seen.tools:
            seen.tools[tool].longest_loop = max(seen.tools[tool].longest_loop, int(count))
        elif check == "retry_storm":
            seen.most_retries = max(seen.most_retries, int(count))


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
