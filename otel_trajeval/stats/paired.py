"""The change between two measurements of the same tasks: its interval, its test, and how small a one can be seen."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from otel_trajeval.stats.clustered import Floats, Statistic, middle, observed, resampled

POWER = 0.8
_SUBSETS = 1 << 14
_MAX_CELLS = 1 << 24


class Difference(Struct, frozen=True):
    value: float
    low: float  # infinite when there are too few tasks for this confidence
    high: float
    p: float  # two-sided


def mean_difference(changes: Floats, weights: Floats, confidence: float) -> Difference:
    """The sign-flip test, and the interval that inverts it.

    If nothing changed, each task's change is as likely to have had the other sign, whatever its distribution. The
    shifts that this test cannot reject are the middle of the means of all subsets of the tasks (Hartigan, 1969).
    """
    subsets = _subsets(len(changes))
    sums, sizes = (subsets @ np.stack([changes * weights, weights], axis=1).astype(np.float32)).astype(float).T
    # Rounded, so that thirds that cancel are a tie.
    means = np.sort(np.round(sums[sizes > 0] / sizes[sizes > 0], 6))
    # The empty subset is the data as it was seen, and is in both tails.
    count, empty = len(subsets), len(subsets) - len(means)
    beyond = math.floor((1 - confidence) / 2 * count + 1e-9) - empty
    low, high = (means[beyond], means[-1 - beyond]) if beyond >= 0 else (-math.inf, math.inf)
    tail = empty + min(np.count_nonzero(means >= 0), np.count_nonzero(means <= 0))
    return Difference(
        float(np.average(changes, weights=weights)), float(low), float(high), min(1.0, float(2 * tail / count))
    )


def bootstrap_difference(before: Statistic, after: Statistic, tasks: int, confidence: float) -> Difference:
    """For a statistic that is no mean of the tasks' own."""
    value = observed(after, tasks) - observed(before, tasks)
    if tasks < fewest_tasks(confidence):
        return Difference(value, -math.inf, math.inf, 1.0)
    with np.errstate(invalid="ignore"):
        changes = np.nan_to_num(resampled(after, tasks) - resampled(before, tasks), posinf=np.inf, neginf=-np.inf)
    tail = 1 + min(np.count_nonzero(changes >= 0), np.count_nonzero(changes <= 0))
    return Difference(value, *middle(changes, confidence), min(1.0, float(2 * tail / (1 + len(changes)))))


def fewest_tasks(confidence: float) -> int:
    """With fewer, even a change in every task could be chance."""
    return math.ceil(math.log2(2 / (1 - confidence)) - 1e-9)


def noise_of(changes: Floats) -> float:
    """The variance of a task's change by chance, from the rises alone, so that a real drop does not inflate it."""
    return 2 * float(np.mean(np.maximum(changes, 0) ** 2))


def smallest_drop(tasks: int, noise: float, confidence: float) -> float:
    """The drop in a share that is seen with probability `POWER`, when it comes from whole tasks breaking."""
    scale = _reach(confidence) / tasks
    return (scale + math.sqrt(scale**2 + 4 * scale * noise)) / 2


def tasks_needed(drop: float, noise: float, confidence: float) -> int:
    return math.ceil(_reach(confidence) * (noise + drop) / drop**2)


def _reach(confidence: float) -> float:
    return (NormalDist().inv_cdf((1 + confidence) / 2) + NormalDist().inv_cdf(POWER)) ** 2


@lru_cache(8)
def _subsets(tasks: int) -> NDArray[np.float32]:
    """One a row: all of them where they are few, else a seeded sample that has the empty one."""
    if 1 << tasks <= _SUBSETS:
        return (np.arange(1 << tasks)[:, None] >> np.arange(tasks) & 1).astype(np.float32)
    rows = max(2048, min(_SUBSETS, _MAX_CELLS // tasks))
    subsets = np.random.default_rng(0).integers(0, 2, (rows, tasks), np.uint8).astype(np.float32)
    subsets[0] = 0
    return subsets
