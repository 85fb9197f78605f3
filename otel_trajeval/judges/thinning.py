"""Thins the sample so that a budget lasts its period.

A run is judged with probability = remaining budget / forecast cost of the rest of the period. That depends on the time
alone, never on the run, so the runs that are judged stay a fair sample.
"""

import hashlib
import time
from collections.abc import Callable
from itertools import dropwhile

from otel_trajeval.judges.budget import SCALE, SECONDS, Limit, Period, Unit, spent_key
from otel_trajeval.storage.counters import Change, Counters

_HOUR, _DAY, _SLOT = SECONDS["hour"], SECONDS["day"], 300
_RECENT_SLOTS: dict[Period, int] = {"hour": 3, "day": 12}
_RESERVE = 0.1  # of a budget: the most that is held back for a large run, or spent before the traffic is known


class Thinner:
    def __init__(
        self,
        limits: list[Limit],
        largest_call: dict[Unit, int],
        counters: Counters,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._limits, self._largest_call, self._counters, self._clock = limits, largest_call, counters, clock
        self.probability = 1.0
        self.spent: dict[tuple[Unit, Period], float] = {}

    async def admit(self, trace_id: str) -> float | None:
        """The probability with which it was admitted, or None."""
        now = self._clock()
        probability = await self.refresh()
        draw = int.from_bytes(hashlib.sha256(f"thinning:{trace_id}".encode()).digest()[:6]) / 2**48
        keys = [
            _key("offered", _SLOT, now),
            _key("offered", _HOUR, now),
            *[_key("admitted", _DAY, now)] * (draw < probability),
        ]
        await self._counters.add([Change(key, 1) for key in keys])
        return probability if draw < probability else None

    async def refresh(self) -> float:
        now = self._clock()
        keys = [_key("offered", _SLOT, now - back * _SLOT) for back in range(max(_RECENT_SLOTS.values()) + 1)]
        keys += [_key("offered", _HOUR, now - back * _HOUR) for back in range(49)]
        for moment in (now, now - _DAY):
            keys += [_key("admitted", _DAY, moment), *(spent_key(u, p, moment) for u in SCALE for p in SECONDS)]
        counts = dict(zip(keys, await self._counters.read(keys), strict=True))
        self.spent = {(u, p): counts[spent_key(u, p, now)] / SCALE[u] for u, p, _ in self._limits}
        self.probability = min(self._probability(limit, counts, now) for limit in self._limits)
        return self.probability

    def _probability(self, limit: Limit, counts: dict[str, int], now: float) -> float:
        spent = counts[spent_key(limit.unit, limit.period, now)]
        # Stopping short of the hard limit keeps it from refusing large runs and passing small ones.
        left = limit.amount - spent - min(self._largest_call[limit.unit], limit.amount * _RESERVE)
        if left <= 0:
            return 0
        runs, is_known = _forecast(limit.period, counts, now)
        if not is_known and spent < limit.amount * _RESERVE:
            return 1
        admitted = sum(counts[_key("admitted", _DAY, moment)] for moment in (now, now - _DAY))
        each = sum(counts[spent_key(limit.unit, "day", moment)] for moment in (now, now - _DAY)) / max(admitted, 1)
        return min(1, left / (each * (runs + 1))) if each > 0 else 1


def _forecast(period: Period, counts: dict[str, int], now: float) -> tuple[float, bool]:
    """The runs still to come in the period, and whether enough of the past was seen to say."""
    if period == "day" and any(counts[_key("offered", _HOUR, now - back * _HOUR)] for back in range(25, 49)):
        return _as_yesterday(counts, now), True
    slots = [counts[_key("offered", _SLOT, now - back * _SLOT)] for back in range(_RECENT_SLOTS[period], -1, -1)]
    seen = [*dropwhile(lambda count: not count, slots)]
    rate = sum(seen) / max((len(seen) - 1) * _SLOT + now % _SLOT, 60)
    return rate * (SECONDS[period] - now % SECONDS[period]), len(seen) == len(slots)


def _as_yesterday(counts: dict[str, int], now: float) -> float:
    """Yesterday's remaining hours, scaled by today's growth. A daily pattern then gets a steady probability."""
    midnight, hour, part = now - now % _DAY, int(now % _DAY // _HOUR), now % _HOUR / _HOUR
    yesterday = [counts[_key("offered", _HOUR, midnight - _DAY + each * _HOUR)] for each in range(24)]
    today = sum(counts[_key("offered", _HOUR, midnight + each * _HOUR)] for each in range(hour + 1))
    by_now = sum(yesterday[:hour]) + part * yesterday[hour]
    # An average hour on both sides keeps the first minutes from deciding the day.
    prior = max(sum(yesterday) / 24, 1)
    return max(sum(yesterday) - by_now, prior * (24 - hour - part) / 24) * (today + prior) / (by_now + prior)


def _key(what: str, length: int, moment: float) -> str:
    return f"{what}:{length}:{int(moment // length)}"
