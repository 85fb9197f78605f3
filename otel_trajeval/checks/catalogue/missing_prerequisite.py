from collections.abc import Iterator
from itertools import islice

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check, on_a_tool
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run
from otel_trajeval.model.content import canonical, holds_mask
from otel_trajeval.policy.format import Prerequisite
from otel_trajeval.policy.globs import matches

_Values = tuple[bytes, ...] | None  # None when hidden
_MAYBE = object()


@check(
    "planning",
    "critical",
    helped_by=["arguments", "messages", "history"],
    applies=on_a_tool("`requires`", lambda rule: rule.requires),
    beforehand=True,
)
def missing_prerequisite(run: Run, settings: Settings) -> Iterator[Hit]:
    """A tool started before a tool that it `requires` had succeeded, in this turn or an earlier one.

    The check needs recorded arguments to apply `same`, and recorded messages to rule out a call in an earlier turn.

    Cannot see: whether the prerequisite's result allowed the call, or earlier turns that the application removed.
    """
    first_done: dict[tuple[str, ...], dict[object, Call | None]] = {}
    for call in run.judged:
        for entry in call.rule.requires:
            needed = Prerequisite(entry) if isinstance(entry, str) else entry
            keys = needed.keys if run.policy.content == "on" else []
            if (needed.tool, *keys) not in first_done:
                first_done[needed.tool, *keys] = _first_successes(run, needed.tool, keys)
            done, values = first_done[needed.tool, *keys], _values(call, keys)
            if values is not None and values in done and _precedes(done[values], call):
                continue
            maybes = [*islice(done, 100)] if values is None else [None, (_MAYBE, values)]
            unsure = run.may_lack_earlier_steps or any(key in done and _precedes(done[key], call) for key in maybes)
            what = needed.tool + (f" for the same {', '.join(keys)}" if keys else "")
            if unsure:
                yield on_call(call, f", and the spans do not show whether {what} had succeeded", unknown=True)
            else:
                yield on_call(call, f" before {what} had succeeded, which it requires")


def _first_successes(run: Run, tool: str, keys: list[str]) -> dict[object, Call | None]:
    """For each set of values, the call that ended first. None stands for an earlier turn."""
    first: dict[object, Call | None] = {}
    for calls in (run.earlier_calls, sorted(run.calls, key=lambda call: (call.step.end or 0, call.index))):
        for call in calls:
            if call.cause is None and call.step.name and matches(call.step.name, [tool]):
                values = _values(call, keys)
                key = values if call.certain or values is None else (_MAYBE, values)
                first.setdefault(key, None if calls is run.earlier_calls else call)
    return first


def _values(call: Call, keys: list[str]) -> _Values:
    args = call.step.args or {}
    if any(key not in args or holds_mask(args[key]) for key in keys):
        return None
    # One tool may take as text the id that another takes as a number.
    return tuple(canonical(args[key]).strip(b'"') for key in keys)


def _precedes(earlier: Call | None, call: Call) -> bool:
    if earlier is None:
        return True
    end, start = earlier.step.end, call.step.start
    if end is None or start is None:
        return earlier.index < call.index
    # Some SDKs round start times down to the millisecond.
    slack = 0.001 if abs(start * 1000 - round(start * 1000)) < 0.001 else 0
    return earlier.index < call.index and end <= start + slack
