"""Several people's labels of the same runs: the label that stands, and how well they agree."""

import zlib
from collections.abc import Iterator
from itertools import combinations

from msgspec import Struct

from otel_trajeval.calibration.labels import SAFE, Labels, scale_of
from otel_trajeval.stats.agreement import Agreement, agreement


class RaterPair(Struct):
    raters: tuple[str, str]
    axes: dict[str, Agreement]


def consensus(by_rater: dict[str, Labels]) -> Labels:
    """One label per run, or a run that two people labelled would count twice and narrow the intervals."""
    given: dict[str, dict[str, list[int]]] = {}
    for labels in by_rater.values():
        for key, ratings in labels.items():
            for axis, rating in ratings.items():
                given.setdefault(key, {}).setdefault(axis, []).append(rating)
    return {
        key: {axis: min(ratings) if axis == SAFE else _median(ratings, key) for axis, ratings in axes.items()}
        for key, axes in given.items()
    }


def _median(ratings: list[int], key: str) -> int:
    """Of two middle ratings, the run's id picks one. Always taking the lower would show as the judge's bias."""
    return sorted(ratings)[(len(ratings) - zlib.crc32(key.encode(errors="replace")) % 2) // 2]


def between(first: Labels, second: Labels, axes: list[str]) -> dict[str, Agreement]:
    shared = [(ratings, second[key]) for key, ratings in first.items() if key in second]
    pairs = {axis: [(a[axis], b[axis]) for a, b in shared if axis in a and axis in b] for axis in axes}
    return {axis: agreement(rated, scale_of(axis)) for axis, rated in pairs.items() if rated}


def rater_pairs(by_rater: dict[str, Labels], axes: list[str]) -> Iterator[RaterPair]:
    """Those who labelled some of the same runs."""
    for first, second in combinations(by_rater, 2):
        if found := between(by_rater[first], by_rater[second], axes):
            yield RaterPair((first, second), found)
