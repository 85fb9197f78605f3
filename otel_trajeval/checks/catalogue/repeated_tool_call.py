import re
from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise, product
from math import inf
from typing import Annotated

from msgspec import Meta

from otel_trajeval.checks.analysis.repeats import ACKNOWLEDGEMENT, MANY, Seen, Streak, new_tasks, only_reads
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, at
from otel_trajeval.checks.run import Run

_UNNAMED = "the spans do not show who made each call, or that each ran"
_FAILS = re.compile(r"Traceback|\bFAIL|\b[1-9]\d* (?:failed|failing|errors?)\b|(?:Error|Exception|\berror):")


class LoopSettings(Settings, frozen=True):
    threshold: Annotated[int, Meta(ge=2)] = 3
    stuck_after: Annotated[int, Meta(ge=2)] = 10


@check("planning", "fail", needs=["arguments"], helped_by=["results"], only_with="repeat")
def repeated_tool_call(run: Run, settings: LoopSettings) -> Iterator[Hit]:
    """One agent made the same call three times or more, got the same result, and made no [progress](#progress).

    A `repeatable` tool never fails this check. It gets a warning if it is stuck, which means `stuck_after` equal
    results that never change. Any other tool gets that warning for a wait of the same length. A test also gets it if it
    returns the same long result that many times, whatever was edited in between. At twice that number the test fails
    the check, if the result is an error or a failed test.

    The finding is `unknown` if the results are hidden or truncated, or are errors that may be transient. A run that may
    lack steps still fails for a loop of reads. In such a run, fewer than ten repeats of a write, an error or a test are
    `unknown`, because a lost step could explain them.

    Cannot see: a loop whose arguments change each time, or whose results hold a counter with no known label. It also
    cannot see that a duration in a result was what the agent wanted to measure, or that three equal key presses moved a
    cursor on a page that had not been read before. Mark such tools `repeatable`.
    """
    repeats = len(run.calls) - len({call.step.name for call in run.calls})
    if repeats + 1 < min(settings.threshold, settings.stuck_after) or not run.repeats.calls:
        return
    # Unnamed actors are one agent only in a run where nothing suggests a second.
    several_agents = "handoff" in [step.kind for step in run.trajectory.steps]
    actions = sum(seen.is_action for seen in run.repeats.calls)
    reported: set[str] = set()
    tasks: _Tasks | None = None
    for streak in run.repeats.streaks:
        call = streak.calls[0].call
        if streak.is_pause or call.key is None or call.step.name is None or (several_agents and not call.step.actor):
            continue
        is_allowed = call.rule.repeatable or streak.was_wait
        limit = settings.stuck_after if is_allowed else settings.threshold
        if len(streak.calls) < limit or len(streak.tries) < limit or (call.rule.repeatable and streak.was_wait):
            continue
        tasks = tasks or _Tasks(run)
        if len(streak.tries) <= (limit - 1) * tasks.behind(streak):
            continue
        reported.add(call.tool)
        steps = [seen.call.index for seen in streak.calls]
        if lack := _lack(streak, limit) or _lost_excuse(run, streak, actions):
            if not is_allowed:
                yield _undecided(streak.calls, lack)
            continue
        message = f"{call.actor} called {call.tool} {len(steps)} times with the same arguments, {at(steps)}"
        if is_allowed:
            message += ", before anything changed" if streak.was_wait else ", and the result never changed"
        flag = f"{call.tool}:{len(steps)}"
        yield Hit(message, steps, call.step.actor, call.tool, flag, at_most="warn" if is_allowed else None)
    yield from _unmoved(run.repeats.calls, reported, settings.stuck_after)
    for calls in _stretches(run.repeats.calls, reported):
        has_hidden_arguments = any(seen.call.key is None for seen in calls)
        is_unclear = has_hidden_arguments or (several_agents and not all(seen.call.step.actor for seen in calls))
        if is_unclear and _most_possible(calls) >= settings.threshold:
            yield _undecided(calls, "the arguments are hidden" if has_hidden_arguments else _UNNAMED)


class _Tasks:
    """Each agent's separate runs. None of them sees what another has read."""

    def __init__(self, run: Run) -> None:
        new = new_tasks(run.trajectory)
        is_asked_again: dict[str | None, bool] = {}
        self._times: dict[str | None, list[tuple[float, float]]] = {}
        for index, step in enumerate(run.trajectory.steps):
            if step.kind == "handoff":
                is_asked_again[step.name] = index not in new
            elif step.kind == "agent_invoke" and step.start and step.end and not is_asked_again.get(step.actor):
                insort(self._times.setdefault(step.actor, []), (step.start, step.end))
        self._latest_ends = {
            actor: list(accumulate((end for _, end in times), max)) for actor, times in self._times.items()
        }

    def behind(self, streak: Streak) -> int:
        """How many of them made these calls."""
        actor, starts = streak.calls[0].call.step.actor, sorted(seen.call.step.start or 0 for seen in streak.calls)
        times = self._times.get(actor, [])
        near = times[bisect_left(self._latest_ends.get(actor, []), starts[0]) : bisect_left(times, (starts[-1], inf))]
        return max(sum(bisect_left(starts, start) < bisect_right(starts, end) for start, end in near), 1)


def _unmoved(calls: list[Seen], reported: set[str], limit: int) -> Iterator[Hit]:
    """A test whose result no edit changes. A refactor looks the same for a while, so it takes many."""
    stretches: list[list[Seen]] = []
    latest: dict[tuple[int, str | None, str, bytes], list[Seen]] = {}
    for seen in calls if len(calls) >= limit else ():
        call = seen.call
        if call.key is None or call.tool in reported or only_reads(call) or not (call.certain and seen.is_whole):
            continue
        key = (seen.turn, call.step.actor, call.tool, call.key)
        if key not in latest or latest[key][0].result != seen.result:
            stretches.append([])
            latest[key] = stretches[-1]
        latest[key].append(seen)
    for stretch in stretches:
        call, steps = stretch[0].call, [seen.call.index for seen in stretch]
        if len(steps) >= limit and (call.cause == "permanent" or len(stretch[0].result or "") > ACKNOWLEDGEMENT):
            message = f"{call.actor} called {call.tool} {len(steps)} times with the same arguments, {at(steps)}"
            # A suite that stays green, or a list that a browser goes back to, is as unchanging.
            is_red = call.cause is not None or _FAILS.search(stretch[0].result or "") is not None
            is_failure = is_red and len(steps) >= 2 * limit and not call.rule.repeatable
            rest, flag = ", and nothing that it did between changed the result", f"{call.tool}:{len(steps)}"
            yield Hit(message + rest, steps, call.step.actor, call.tool, flag, at_most=None if is_failure else "warn")


def _undecided(calls: list[Seen], lack: str) -> Hit:
    first, steps = calls[0].call, [seen.call.index for seen in calls]
    message = f"{first.tool} was called {len(calls)} times, {at(steps)}; a loop cannot be ruled out, as {lack}"
    return Hit(message, steps, first.step.actor, first.tool, unknown=True)


def _lack(streak: Streak, limit: int) -> str | None:
    """Why these calls do not prove a loop."""
    tries = streak.tries
    if sum(seen.call.certain for seen in tries) < limit:
        return _UNNAMED
    if sum(seen.call.cause in (None, "permanent") for seen in tries) < limit:
        return "the cause of its errors is hidden" if tries[0].call.cause == "hidden" else "its errors may be transient"
    if sum(seen.is_whole and seen.call.certain for seen in tries) < limit:
        return "its results are hidden or cut"
    longest = length = 1
    for earlier, later in pairwise(tries):
        length = length + 1 if earlier.hidden_after == later.hidden_before else 1
        longest = max(longest, length)
    return None if longest >= limit else "the calls between are hidden in part, and may have been progress"


def _lost_excuse(run: Run, streak: Streak, actions: int) -> str | None:
    if not run.may_lack_steps or len(streak.calls) >= MANY:
        return None
    call = streak.tries[0].call
    # In a run that acts through other calls, this may be the test after an edit that was lost.
    may_be_test = not only_reads(call) and actions > sum(seen.is_action for seen in streak.calls)
    return "a step between may be missing" if call.writes or call.cause or may_be_test else None


def _stretches(calls: list[Seen], reported: set[str]) -> Iterator[list[Seen]]:
    """Each tool's calls between two user messages, and for a read between two declared writes."""
    stretches: dict[tuple[str, int, int], list[Seen]] = {}
    for seen in calls:
        call = seen.call
        if call.step.name is not None and not call.rule.repeatable and call.tool not in reported:
            stretches.setdefault((call.tool, seen.turn, 0 if call.writes else seen.writes), []).append(seen)
    return iter(stretches.values())


def _most_possible(calls: list[Seen]) -> int:
    """The longest loop that the hidden actors, arguments and results allow."""
    counts: Counter[tuple[object, ...]] = Counter(
        (seen.call.step.actor, seen.call.key, seen.result if seen.is_whole else None)
        for seen in calls
        if seen.call.cause != "transient"
    )
    return max(
        (sum(counts[alike] for alike in product(*({part, None} for part in known))) for known in counts), default=0
    )
