"""The runs of both sides as columns, with one entry for each run."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from otel_trajeval.changes.sample import Observed
from otel_trajeval.model.trajectory import DETAIL_GAPS

Flags = NDArray[np.bool_]
Codes = NDArray[np.int64]

MAX_TOOLS = 300  # the most used
TURN_GAP = 3600  # an earlier turn counts for this many seconds, so that a short period sees as much as a long one
NEVER = np.iinfo(np.int16).max
_USUAL = 0.9


class Table:
    def __init__(
        self, before: Sequence[Observed], after: Sequence[Observed], usual_gaps: Iterable[str] | None = None
    ) -> None:
        self._given = before, after
        sides = [[run for run in side if not run.is_context] for side in self._given]
        self.runs = [*sides[0], *sides[1]]
        self.is_after: Flags = np.arange(len(self.runs)) >= len(sides[0])
        usage = Counter(tool for run in self.runs for tool in run.calls)
        self.tools = {tool: at for at, tool in enumerate(sorted(usage, key=lambda x: (-usage[x], x))[:MAX_TOOLS])}

        # A gap that nearly every run has, then and now, is how this agent is instrumented and hides nothing new.
        gaps = [Counter(gap for run in side if run.gaps for gap in set(run.gaps)) for side in sides]
        usual = {gap for gap in gaps[0] if all(gaps[at][gap] >= _USUAL * len(sides[at]) for at in (0, 1))}
        self.usual_gaps = sorted(usual if usual_gaps is None else usual_gaps)
        self.hiding_gaps = {*gaps[0], *gaps[1]}.difference(self.usual_gaps, DETAIL_GAPS)
        self.is_whole = self.flags(self.hiding_gaps.isdisjoint(run.gaps) for run in self.runs)

        # Where the sides share their tasks, each trial is evidence. Otherwise the tasks too were chosen by chance.
        shared = {run.task for run in sides[0]} & {run.task for run in sides[1]}
        by_task = all(sides) and any(2 * sum(run.task in shared for run in side) < len(side) for side in sides)
        self.task = codes(run.task for run in self.runs)
        self.has_task = self.flags(bool(run.task) for run in self.runs)
        self.cluster = codes(
            (run.task,) if by_task and run.task else run.conversation or at for at, run in enumerate(self.runs)
        )

        shape = len(self.runs), len(self.tools)
        self.calls, self.failures, self.transient = (np.zeros(shape, np.int16, "F") for _ in range(3))
        self.first = np.full(shape, NEVER, np.int16, "F")  # where in the run each tool was first called
        alike: dict[tuple[tuple[str, int], ...], list[int]] = defaultdict(list)  # most runs share their calls
        for at, run in enumerate(self.runs):
            alike[tuple(run.calls.items())].append(at)
            for tool, count in run.failures.items():
                if (column := self.tools.get(tool)) is not None:
                    self.failures[at, column] = min(count, NEVER)
                    self.transient[at, column] = min(run.transient[tool], NEVER)
        for calls, rows in alike.items():
            where = np.array(rows) if len(rows) > 1 else rows[0]
            for place, (tool, count) in enumerate(calls):
                if (column := self.tools.get(tool)) is not None:
                    self.calls[where, column], self.first[where, column] = min(count, NEVER), min(place, NEVER - 1)
        self.earliest, self.has_whole_past = self._with_earlier_turns()

    def _with_earlier_turns(self) -> tuple[NDArray[np.int16], Flags]:
        """`first`, with -1 for a tool of an earlier turn; and which runs' earlier turns lack no steps."""
        earliest, is_whole = self.first.copy("F"), self.is_whole.copy()
        places = {id(run): at for at, run in enumerate(self.runs)}
        for side in self._given:
            called: dict[str | None, dict[str, float]] = defaultdict(dict)
            damaged: dict[str | None, float] = {}
            turns = Counter([run.conversation for run in side])
            linked = [run for run in side if run.earlier or (run.conversation and turns[run.conversation] > 1)]
            for run in sorted(linked, key=lambda run: run.time):
                since, times = run.time - TURN_GAP, called[run.conversation] if run.conversation else {}
                if (run.earlier or times or damaged) and (at := places.get(id(run))) is not None:
                    for tool in (*run.earlier, *(tool for tool, time in times.items() if time >= since)):
                        if tool in self.tools:
                            earliest[at, self.tools[tool]] = -1
                    if damaged.get(run.conversation, -np.inf) >= since:
                        is_whole[at] = False
                times.update(dict.fromkeys(run.calls, run.time))
                if run.conversation and not self.hiding_gaps.isdisjoint(run.gaps):
                    damaged[run.conversation] = run.time
        return earliest, is_whole

    def flags(self, values: Iterable[bool]) -> Flags:
        return np.fromiter(values, np.bool_, len(self.runs))

    def having(self, mark: tuple[str, ...]) -> Flags:
        flags = np.zeros(len(self.runs), np.bool_)
        flags[self.marks.get(mark, [])] = True
        return flags

    def calls_of(self, tool: str) -> NDArray[np.int16]:
        return self.calls[:, self.tools[tool]] if tool in self.tools else np.zeros(len(self.runs), np.int16)

    def clusters_in(self, chosen: Flags) -> int:
        return len(np.unique(self.cluster[chosen]))

    @cached_property
    def marks(self) -> dict[tuple[str, ...], list[int]]:
        """The runs that have each route, ending, finding and gap."""
        alike, marks = defaultdict(list), defaultdict[tuple[str, ...], list[int]](list)
        for at, run in enumerate(self.runs):
            alike[run.routes, run.outcome, run.checks, tuple(run.gaps)].append(at)
        for (routes, outcome, checks, gaps), rows in alike.items():
            named = [("ending", outcome), *(("finding", one) for one in checks), *(("gap", one) for one in set(gaps))]
            for mark in (*routes, *named):
                marks[mark] += rows
        return dict(marks)

    @cached_property
    def tool_sets(self) -> tuple[list[frozenset[str]], Codes]:
        """The distinct sets of tools that runs called, and each run's. With no task ids, they stand in for tasks."""
        sets = [frozenset(run.calls) for run in self.runs]
        return list(dict.fromkeys(sets)), codes(sets)

    def tool_sets_without(self, tools: Iterable[str]) -> tuple[list[frozenset[str]], Codes]:
        (sets, of_run), dropped = self.tool_sets, frozenset(tools)
        rest = [each - dropped for each in sets]
        return list(dict.fromkeys(rest)), codes(rest)[of_run]


def codes(values: Iterable[Hashable]) -> Codes:
    """Numbers the distinct values in the order in which they first come."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)
