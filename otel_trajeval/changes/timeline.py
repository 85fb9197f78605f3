"""When each version of a service ran, and so which runs to hold against which."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from otel_trajeval.changes.sources import Scope, Slice

HOUR, DAY, WEEK = 3600, 86400, 7 * 86400
_RECENT_RUNS, _RELEASE_RUNS = 500, 2000
_CANARY_RUNS = 100
_MISSED_RUNS = 20  # a version has stopped when its share of the traffic would have given it this many
_INSTANT = 1e-3


class Minute(NamedTuple):
    """One version's runs in one minute."""

    first: float
    last: float
    runs: int
    version: str | None


class Pair(NamedTuple):
    """What to compare. Each side is of one version."""

    before: Slice
    after: Slice

    @property
    def version(self) -> str | None:
        return self.after.versions[0] if self.after.versions else None

    @property
    def previous_version(self) -> str | None:
        return self.before.versions[0] if self.before.versions else None

    @property
    def is_release(self) -> bool:
        return self.version != self.previous_version


class Timeline:
    def __init__(self, scope: Scope, minutes: Iterable[Minute]) -> None:
        self.scope, self._minutes = scope, sorted(minutes, key=lambda minute: minute[:2])
        passed = [0, *accumulate(minute.runs for minute in self._minutes)]
        starts: dict[str | None, int] = {}  # where each version's latest unbroken spell begins
        ends: dict[str | None, int] = {}
        counts = Counter[str | None]()

        def has_stopped(version: str | None, at: int) -> bool:
            share = counts[version] / (passed[ends[version]] - passed[starts[version]])
            return min(share, counts[version] / _MISSED_RUNS) * (passed[at] - passed[ends[version]]) >= _MISSED_RUNS

        for at, minute in enumerate(self._minutes):
            version = minute.version
            # A busy minute of another version is no break, if this one ran in the minutes on both sides of it.
            is_next = version in ends and minute.first - self._minutes[ends[version] - 1].last < 120
            if version not in ends or (not is_next and has_stopped(version, at)):
                starts[version], counts[version] = at, 0
            ends[version] = at + 1
            counts[version] += minute.runs
        self._starts, self._ends = starts, ends
        self.newest = max(minute.last for minute in self._minutes)
        # The busiest first.
        self.running = [
            version
            for version, _ in counts.most_common()
            if self.last(version) > self.newest - 60 or not has_stopped(version, len(self._minutes))
        ]

    def last(self, version: str | None) -> float:
        return self._minutes[self._ends[version] - 1].last if version in self._ends else 0

    def count(self, part: Slice) -> int:
        """To the nearest minute."""
        return sum(minute.runs for minute in self._within(part))

    def recent(self, version: str | None) -> Slice:
        """Its last hour, or as much of its last day as it takes to have enough runs."""
        until = self.last(version) + _INSTANT
        return self._reaching_back(Slice(until - DAY, until, (version,), self.scope))

    def since_end_of(self, version: str | None) -> Slice:
        """The recent runs of whatever versions came after it."""
        since = max(self.last(version) + _INSTANT, self.newest - DAY)
        return self._reaching_back(Slice(since, self.newest + _INSTANT, None, self.scope))

    def release(self, version: str | None) -> Pair | None:
        """Its first day against the version that it joined or replaced. A rollback is a release too."""
        place = self._starts[version]
        start, earlier = self._minutes[place].first, Counter[str | None]()
        for minute in reversed(self._minutes[:place]):
            if minute.version != version:
                earlier[minute.version] += minute.runs
            if earlier.total() >= _RECENT_RUNS:
                break
        if not earlier or start < self.newest - WEEK:
            return None
        ((previous, _),) = earlier.most_common(1)
        until, runs = start, 0
        for minute in self._within(Slice(start, start + WEEK, (version,))):
            if runs >= _RELEASE_RUNS and minute.first >= start + DAY:
                break
            until, runs = minute.last + _INSTANT, runs + minute.runs
        # Beside a canary, the runs of the same hours share its users and its outages.
        beside = Slice(start, until, (previous,), self.scope)
        is_canary = self.last(previous) >= until - (until - start) / 10 and self.count(beside) >= _CANARY_RUNS
        before = beside if is_canary else Slice(start - WEEK, until, (previous,), self.scope)
        return Pair(before, Slice(start - _INSTANT, until, (version,), self.scope))

    def _reaching_back(self, most: Slice) -> Slice:
        since, runs = most.until, 0
        for minute in reversed(self._within(most)):
            if runs >= _RECENT_RUNS and minute.last < most.until - HOUR:
                break
            since, runs = max(minute.first - _INSTANT, most.since), runs + minute.runs
        return Slice(since, most.until, most.versions, self.scope)

    def _within(self, part: Slice) -> list[Minute]:
        start, end = (bisect_left(self._minutes, at, key=lambda one: one.first) for at in (part.since - 60, part.until))
        return [
            minute
            for minute in self._minutes[start:end]
            if minute.last >= part.since and (part.versions is None or minute.version in part.versions)
        ]
