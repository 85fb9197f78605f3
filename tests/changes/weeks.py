"""Days of chats with the rhythms of real traffic, and the service's looks at them without a store."""

import math
import random
from bisect import bisect_left

from msgspec.structs import replace

from otel_trajeval.changes.detection import look
from otel_trajeval.changes.sample import Reservoir, Sample, observe
from otel_trajeval.changes.sources import Scope
from otel_trajeval.changes.state import State
from otel_trajeval.changes.timeline import DAY, HOUR, Minute, Timeline
from tests.changes.agents import BANK, changed, play, row_of


def chats(count, seed, *, tasks=BANK, days=7, version=lambda day, rng: "1.4", changes=lambda day, _: (), drift=0):
    """Each turn with its time in seconds, in order. The mix drifts, and differs by night, weekend and day."""
    rng = random.Random(seed)
    night, weekend, *daily = ([rng.gauss(0, spread) for _ in tasks] for spread in (1, 0.8, *[0.15] * math.ceil(days)))
    slopes = [random.Random(f"{seed}/{task}").gauss(0, drift) for task in tasks]  # in a week
    turns, first_weekday = [], rng.randrange(7)
    for chat in range(count):
        while rng.random() > 1 - 0.8 * (darkness := (1 + math.cos(2 * math.pi * (day := rng.uniform(0, days)))) / 2):
            pass
        is_weekend = (int(day) + first_weekday) % 7 >= 5
        tilts = zip(tasks.values(), night, weekend, daily[int(day)], strict=True)
        weights = [task[0] * math.exp(darkness * one + is_weekend * two + three) for task, one, two, three in tilts]
        weights = [weight * math.exp(slope * day / 7) for weight, slope in zip(weights, slopes, strict=True)]
        named, tenant = version(day, rng), rng.choice(["acme", "globex", "initech"])
        for turn in range(rng.choice([1, 1, 1, 2, 3])):
            run = changed(play(tasks, rng, weights), rng, *changes(day, named))
            run = replace(run, service_version=named, tenant=tenant, conversation_id=f"{seed}/{chat}")
            turns.append((day * DAY + 40 * turn, run))
            weights = [weight**0.5 * rng.random() ** 4 for weight in weights] if turn == 0 else weights
    return sorted(turns, key=lambda turn: turn[0])


class Watcher:
    """Looks as the service does, at turns held in memory."""

    def __init__(self, turns):
        self.runs = [observe(row_of(run, time=time), {}) for time, run in turns]
        self.times, self.state = [run.time for run in self.runs], State()
        self.noticed = {}  # every notice that there ever was, as it last was
        by_minute = {}
        for run in self.runs:
            by_minute.setdefault((run.time // 60, run.version), []).append(run.time)
        self.minutes = [Minute(times[0], times[-1], len(times), version) for (_, version), times in by_minute.items()]

    def sample(self, part, limit):
        runs = self.runs[bisect_left(self.times, part.since) : bisect_left(self.times, part.until)]
        runs = [run for run in runs if part.versions is None or run.version in part.versions]
        if len(runs) <= limit:
            return Sample(runs, 0)
        reservoir = Reservoir(limit)
        for run in runs:
            reservoir.add(run.conversation or run.trace_id, run)
        return Sample(reservoir.runs(), 0)

    def look(self, day):
        """Returns the notices that stand."""
        now = round(day * DAY / 60) * 60
        if minutes := [minute for minute in self.minutes if minute.last < now]:
            self.state = look(self.state, [Timeline(Scope("bank", None), minutes)], self.sample, now)
        self.noticed |= {notice.id: notice for notice in self.state.notices}
        return [notice for notice in self.state.notices if notice.stands(now)]

    def watch(self, hours, since=0, until=None):
        """Looks that many hours apart, and returns all that was noticed so far."""
        day, until = since, until or self.times[-1] / DAY
        while day < until:
            day = min(day + hours * HOUR / DAY, until)
            self.look(day)
        return list(self.noticed.values())


def unchanged_week(count, seed, tasks=BANK, days=7):
    """With a canary and two releases, none of which changes anything."""
    canary, first, second = sorted(random.Random(f"{seed}/releases").uniform(0.5, days) for _ in range(3))

    def version(day, rng):
        return "1.6" if day > second else "1.5" if day > first or (day > canary and rng.random() < 0.1) else "1.4"

    return chats(count, seed, tasks=tasks, days=days, version=version, drift=0.5)
