from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from otel_trajeval.checks.analysis.repeats import stretches
from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, at
from otel_trajeval.checks.run import Run


class LoopSettings(Settings, frozen=True):
    threshold: Annotated[int, Meta(ge=2)] = 3


@check("planning", "fail", needs=["arguments"])
def repeated_tool_call(run: Run, settings: LoopSettings) -> Iterator[Hit]:
    """One agent made the same call three times or more, with no write, user message or transient error between.

    Mark a polling tool `repeatable`.

    Cannot see: a loop whose arguments change each time, such as a reworded search.
    """
    if len(run.calls) < settings.threshold:
        return
    # Unnamed actors are one agent only in a run where nothing suggests a second.
    several_agents = "handoff" in [step.kind for step in run.trajectory.steps]
    for calls in stretches(run.trajectory.steps, run.calls):
        if len(calls) < settings.threshold:
            continue
        tool = calls[0].tool
        same: dict[tuple[str | None, bytes], list[Call]] = {}
        for call in calls:
            if call.key is not None and call.certain and (call.step.actor or not several_agents):
                same.setdefault((call.step.actor, call.key), []).append(call)
        loops = [group for group in same.values() if _attempts(group, ("transient", "hidden")) >= settings.threshold]
        for loop in loops:
            steps = [call.index for call in loop]
            message = f"{loop[0].actor} called {tool} {len(loop)} times with the same arguments, {at(steps)}"
            yield Hit(message, steps, loop[0].step.actor, tool, f"{tool}:{len(loop)}")
        if not loops and _most_possible(calls) >= settings.threshold:
            steps = [call.index for call in calls]
            message = (
                f"{tool} was called {len(calls)} times, {at(steps)}; a loop cannot be ruled out, as {_lack(calls)}"
            )
            yield Hit(message, steps, calls[0].step.actor, tool, unknown=True)


def _attempts(calls: list[Call], excused_after: tuple[str, ...]) -> int:
    return 1 + sum(call.cause not in excused_after for call in calls[:-1])


def _most_possible(calls: list[Call]) -> int:
    """The longest loop that the hidden actors, arguments and causes allow."""
    last = calls[-1]
    counts = Counter((call.step.actor, call.key) for call in calls if call.cause != "transient" or call is last)
    return max(
        sum(counts[pair] for pair in {(actor, key), (None, key), (actor, None), (None, None)})
        for actor, key in {(call.step.actor, call.key) for call in calls}
    )


def _lack(calls: list[Call]) -> str:
    if any(call.key is None for call in calls):
        return "the arguments are hidden"
    if any(call.cause == "hidden" for call in calls):
        return "the cause of its errors is hidden"
    return "the spans do not show who made each call, or that each ran"
