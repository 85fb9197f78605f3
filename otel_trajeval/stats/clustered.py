"""Estimates whose unit is the cluster: the trials of one task are not independent of each other."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Clusters = Sequence[Sequence[float]]
# Takes how many times each cluster is drawn, one resample a row, and gives one value a row.
Statistic = Callable[[Floats], Floats]

_RESAMPLES = 2000


def share_interval(clusters: Clusters, confidence: float) -> tuple[float, float]:
    """Wilson's interval for a share of ones, at the effective sample size that the clusters leave."""
    sizes, hits = sizes_of(clusters), sums_of(clusters)
    count, total = len(clusters), float(sizes.sum())
    share = float(hits.sum()) / total
    variance = float(((hits - share * sizes) ** 2).sum()) / total**2 * count / max(count - 1, 1)
    effective = min(max(share * (1 - share) / variance, count), total) if variance > 1e-15 else count
    pull = NormalDist().inv_cdf((1 + confidence) / 2) ** 2 / effective
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max(0, (share + pull / 2 - half) / (1 + pull)), min(1, (share + pull / 2 + half) / (1 + pull))


def sizes_of(clusters: Clusters) -> Floats:
    return np.array([len(values) for values in clusters], float)


def sums_of(clusters: Clusters) -> Floats:
    return np.array([sum(values) for values in clusters], float)


def ratio(above: Floats, below: Floats) -> Statistic:
    """Infinite where nothing is below."""

    def statistic(draws: Floats) -> Floats:
        divisors = draws @ below
        shares = np.full(len(draws), np.inf)
        np.divide(draws @ above, divisors, out=shares, where=divisors > 0)
        return shares

    return statistic


def quantile(clusters: Clusters, level: float) -> Statistic:
    """By nearest rank, so that it is a value that was seen."""
    values = np.concatenate([np.asarray(cluster, float) for cluster in clusters])
    order = np.argsort(values)
    owners = np.repeat(np.arange(len(clusters)), sizes_of(clusters).astype(int))[order]

    def statistic(draws: Floats) -> Floats:
        below = np.cumsum(draws[:, owners], axis=1)
        return np.asarray(values[order][np.argmax(below >= level * below[:, -1:] - 1e-9, axis=1)])

    return statistic


def observed(statistic: Statistic, clusters: int) -> float:
    return float(statistic(np.ones((1, clusters)))[0])


def resampled(statistic: Statistic, clusters: int) -> Floats:
    """Every statistic gets the same resamples, so the difference of two is a paired bootstrap."""
    return np.concatenate([statistic(some) for some in np.array_split(_draws(clusters), 10)])


def middle(values: Floats, confidence: float) -> tuple[float, float]:
    tail = (1 - confidence) / 2
    low, high = np.quantile(values, [tail, 1 - tail], method="inverted_cdf")
    return float(low), float(high)


@lru_cache(8)
def _draws(clusters: int) -> Floats:
    # Seeded, because the same runs must always give the same decision.
    return np.random.default_rng(0).multinomial(clusters, np.full(clusters, 1 / clusters), _RESAMPLES).astype(float)
