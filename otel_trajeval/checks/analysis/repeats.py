"""Finds the calls that were made again and learned nothing, and tells them from work that merely repeats a call.

No policy says that a shell edits a file. So any call that is new, in its arguments or its result, may have changed
what the next test will say, unless its name shows that it only reads.
"""

import re
from collections import Counter
from typing import Final

from otel_trajeval.checks.analysis.results import Results
from otel_trajeval.checks.analysis.tool_names import kind_of, words_of
from otel_trajeval.checks.call import Call
from otel_trajeval.model import Trajectory
from otel_trajeval.model.content import canonical

MANY: Final = 10  # repeats that a few lost steps cannot explain
ACKNOWLEDGEMENT: Final = 80  # characters. A result this short may only say that the call was received.
_RAGGED_END: Final = 40  # characters at the end of a cut result, where noise of another length moves the cut
_SLEEP: Final = re.compile(r"sleep [\d.]+[sm]?")
_PUNCTUATION: Final = re.compile(r"\\[nt]|\W")

_Same = tuple[str | None, str | None, bytes | None]  # the actor, the tool and the arguments


def only_reads(call: Call) -> bool:
    return call.rule.effect == "read" and kind_of(call.tool) in ("read", "search")


def _is_pause(call: Call) -> bool:
    commands = (call.step.args or {}).values()
    return kind_of(call.tool) == "wait" or any(type(one) is str and _SLEEP.fullmatch(one) for one in commands)


def new_tasks(trajectory: Trajectory) -> set[int]:
    """The handoffs that ask an agent for something that it had not been asked before."""
    firsts: dict[tuple[str | None, bytes], int] = {}
    for index, step in enumerate(trajectory.steps):
        if step.kind == "handoff" and step.args:
            firsts.setdefault((step.name, canonical(step.args)), index)
    return set(firsts.values())


class Progress:
    """How often each thing that can justify a repeat has happened. Equal counts mean that none happened between."""

    def __init__(self) -> None:
        self.writes = 0  # declared ones, new or not
        self.actions = 0  # new calls that may have changed something
        self.news = 0  # results never seen before
        self.changes = 0  # calls made before that now gave a new result
        self.hidden_actions = 0
        self.hidden_reads = 0
        self.pauses = 0  # those of the actions that only waited
        self.futile: dict[str, int] = {}  # those of each tool's actions that got a long and familiar answer

    def since(self, call: Call) -> int:
        own = self.actions + self.changes + (0 if call.writes else self.writes)
        return own if only_reads(call) else own + self.news - self.futile.get(call.tool, 0)

    def hidden_since(self, call: Call) -> int:
        return self.hidden_actions + (0 if only_reads(call) else self.hidden_reads)


class Seen:
    """A call, with the progress that the run had made before it and after it."""

    def __init__(self, call: Call, result: str | None, is_whole: bool, progress: Progress) -> None:
        self.call = call
        self.result = result  # as it is compared. When it is hidden, that of an equal call, if there is one.
        self.is_whole = is_whole
        self.place = 0  # among the run's calls
        self.turn = 0
        self.is_action = False
        self.before = self.after = progress.since(call)
        self.hidden_before = self.hidden_after = progress.hidden_since(call)
        self.hidden_actions = progress.hidden_actions
        self.actions = progress.actions - progress.pauses
        self.writes = progress.writes


class Streak:
    """One agent's equal calls with equal results and no progress between, and any transient errors among them."""

    def __init__(self, calls: list[Seen]) -> None:
        self.calls = calls
        self.was_wait = False  # it ended because a result changed
        self.is_pause = False  # its calls only waited, between others

    @property
    def tries(self) -> list[Seen]:
        return [seen for seen in self.calls if seen.call.cause != "transient"]


class Repeats:
    """Empty for a run that repeats no call."""

    def __init__(self, trajectory: Trajectory, calls: list[Call]) -> None:
        self.calls: list[Seen] = []
        self.streaks: list[Streak] = []
        self.results = Results(trajectory)
        if len(calls) < 2:
            return
        known = {(call.step.name, call.key) for call in calls if call.key is not None}
        if len(known) == len(calls):
            return
        turns: list[list[Call]] = [[]]
        position, steps, tasks = 0, trajectory.steps, new_tasks(trajectory)
        for call in calls:
            if any(index in tasks or steps[index].kind == "user_message" for index in range(position, call.index)):
                turns.append([])
            position = call.index
            turns[-1].append(call)
        for number, turn in enumerate(turns):
            for seen in self._follow(turn):
                seen.place, seen.turn = len(self.calls), number
                self.calls.append(seen)

    def _follow(self, calls: list[Call]) -> list[Seen]:
        progress, followed = Progress(), []
        answers: set[str | None] = set()
        latest: dict[_Same, Seen] = {}
        streaks: dict[tuple[_Same, str | None], Streak] = {}
        retries: dict[_Same, list[Seen]] = {}
        open_streaks: list[Streak] = []  # those that grew since the last action or change
        for call, (result, is_whole) in zip(calls, self._compared(calls), strict=True):
            seen, same = Seen(call, result, is_whole, progress), _same(call)
            followed.append(seen)
            previous = latest.get(same) if call.key is not None else None
            streak = streaks.get((same, result))
            if call.cause == "transient":
                retries.setdefault(same, []).append(seen)
            else:
                is_news = is_whole and result not in answers
                _note(progress, seen, is_new=streak is None, is_news=is_news, was_made=previous is not None)
                answers.add(result)
                if streak is None or streak.calls[-1].after != seen.before:
                    if previous is not None and previous.result != result:
                        _end_waits(open_streaks, by_itself=previous.actions + previous.is_action == seen.actions)
                    streak = streaks[same, result] = Streak([])
                    self.streaks.append(streak)
                if seen.is_action:
                    open_streaks.clear()
                # Whether a pause was wasted is told by the calls around it.
                if streak.calls and streak.calls[-1] is not followed[-2] and _is_pause(call):
                    streak.is_pause = True
                streak.calls += (one for one in retries.pop(same, []) if one.after == seen.before)
                streak.calls.append(seen)
                open_streaks.append(streak)
                latest[same] = seen
            # A write that timed out may have happened.
            progress.writes += call.writes and call.cause != "permanent"
            seen.after, seen.hidden_after = progress.since(call), progress.hidden_since(call)
        return followed

    def _compared(self, calls: list[Call]) -> list[tuple[str | None, bool]]:
        """Each result as it is compared, and whether it is whole. What is not shown is taken to be the same."""
        texts = [self.results.text(call) for call in calls]
        shown = [(_same(call), text) for call, text in zip(calls, texts, strict=True) if text is not None]
        variants = Counter(same for same, _ in set(shown))
        last = dict(reversed(shown))
        was_cut: set[_Same] = set()
        spanned = {_same(call): text for call, text in zip(calls, texts, strict=True) if text and call.step.span_id}
        compared: list[tuple[str | None, bool]] = []
        for call, text in zip(calls, texts, strict=True):
            same, is_cut = _same(call), call.step.is_cut is True
            result = earlier = last.get(same)
            if text is not None:
                if not call.step.span_id and _may_wrap(text, spanned.get(same, text)):
                    text, is_cut = spanned[same], True
                if is_cut:
                    was_cut.add(same)
                result = text
                if earlier is not None and same in was_cut and self._may_be_equal(earlier, text):
                    result = earlier
                last[same] = result
            if result is not None and variants[same] > 1 and words_of(call.tool)[-1:] not in (["time"], ["now"]):
                result = self.results.gist(result)
            compared.append((result, text is not None and not is_cut))
        return compared

    def _may_be_equal(self, one: str, other: str) -> bool:
        one, other = self.results.gist(one), self.results.gist(other)
        length = min(len(one), len(other))
        length -= min(_RAGGED_END, length // 10)
        return one[:length] == other[:length]


def _may_wrap(replayed: str, recorded: str) -> bool:
    """A message may hold a result in an envelope that the tool's span does not have."""
    if len(replayed) <= len(recorded) or not replayed.startswith(("{", "[")):
        return False
    inner, outer = _PUNCTUATION.sub("", recorded), _PUNCTUATION.sub("", replayed)
    return inner != outer and inner in outer


def _same(call: Call) -> _Same:
    return call.step.actor, call.step.name, call.key


def _note(progress: Progress, seen: Seen, *, is_new: bool, is_news: bool, was_made: bool) -> None:
    call = seen.call
    reads, is_new = only_reads(call), is_new and call.key is not None
    progress.news += is_news
    progress.changes += is_new and was_made
    if is_new and not reads and not was_made:
        progress.actions += 1
        if _is_pause(call):
            progress.pauses += 1
        else:
            seen.is_action = True
        if seen.is_whole and not is_news and len(seen.result or "") > ACKNOWLEDGEMENT:
            progress.futile[call.tool] = progress.futile.get(call.tool, 0) + 1
    elif reads:
        progress.hidden_reads += not seen.is_whole
    else:
        progress.hidden_actions += call.key is None or not seen.is_whole


def _end_waits(streaks: list[Streak], *, by_itself: bool) -> None:
    """A result has changed. The calls that led up to it were waiting for that, or were the steps that caused it."""
    for streak in streaks:
        last = streak.calls[-1]
        is_step = not only_reads(last.call) and len(last.result or "") <= ACKNOWLEDGEMENT
        streak.was_wait |= by_itself or is_step
    streaks.clear()


def wasted(repeats: Repeats) -> list[tuple[Seen, Seen]]:
    """Each call that one agent had just as well not made again, after the one that it repeats.

    This is for warnings, so names count for more: only what looks like a write excuses a read.
    """
    waits = {seen.place for streak in repeats.streaks if streak.was_wait or streak.is_pause for seen in streak.calls}
    found: list[tuple[Seen, Seen]] = []
    latest: dict[_Same, tuple[Seen, int]] = {}
    writes = 0
    for seen in repeats.calls:
        call = seen.call
        if call.key is not None and call.certain and call.step.name is not None and not call.rule.repeatable:
            earlier, writes_then = latest.get(_same(call), (seen, 0))
            latest[_same(call)] = seen, writes
            if earlier is not seen and seen.place not in waits and _is_same_answer(earlier, seen):
                is_unchanged = only_reads(call) and (earlier.writes, writes_then) == (seen.writes, writes)
                if is_unchanged or (earlier.after, earlier.hidden_after) == (seen.before, seen.hidden_before):
                    found.append((earlier, seen))
        writes += seen.is_action and kind_of(call.tool) == "write"
    return found


def _is_same_answer(earlier: Seen, later: Seen) -> bool:
    is_final = earlier.call.cause in (None, "permanent")
    is_shown = earlier.is_whole and later.is_whole
    return is_final and is_shown and (earlier.turn, earlier.result) == (later.turn, later.result)
