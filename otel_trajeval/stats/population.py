"""How many of a known number of things have a property, from a uniform sample of them."""

import math
from bisect import bisect_left

from otel_trajeval.stats.two_sample import log_choose


def count_interval(hits: int, sampled: int, total: int, confidence: float = 0.95) -> tuple[int, int]:
    """The exact hypergeometric interval. It narrows to one number when everything was sampled."""
    tail = (1 - confidence) / 2
    return total - _most(sampled - hits, sampled, total, tail), _most(hits, sampled, total, tail)


def _most(hits: int, sampled: int, total: int, tail: float) -> int:
    """The largest count at which so few hits are still plausible."""

    def is_too_many(count: int) -> bool:
        if hits * total >= sampled * count:
            return False
        chance = 0.0
        for each in range(hits, max(sampled + count - total, 0) - 1, -1):
            ways = log_choose(count, each) + log_choose(total - count, sampled - each)
            chance += (term := math.exp(ways - log_choose(total, sampled)))
            if term < 1e-9:
                break
        return chance <= tail

    possible = range(hits, total - (sampled - hits) + 1)
    return possible[bisect_left(possible, True, key=is_too_many) - 1]
