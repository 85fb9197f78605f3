"""Two-sided tests of a difference between two samples, whose observations come in clusters."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_MAX_SIZE = 20  # a larger cluster weighs as much as one of this size, so that no cluster stands for its whole sample


class Totals(NamedTuple):
    """One entry for each cluster."""

    sums: Floats
    sizes: Floats

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / self.sizes.sum())

    def capped(self) -> "Totals":
        sums, sizes = self.sums[self.sizes > 0], self.sizes[self.sizes > 0]
        scale = np.minimum(1, _MAX_SIZE / sizes)
        return Totals(sums * scale, sizes * scale)


def share_test(before: Totals, after: Totals) -> float:
    """Fisher's exact test, on counts divided by the design effect (Rao and Scott). With clusters of one it is exact."""
    sides = before.capped(), after.capped()
    sums, sizes = (np.concatenate(column) for column in zip(*sides, strict=True))
    share = sums.sum() / sizes.sum()
    if not 0 < share < 1:
        return 1.0
    # The spread is taken about the pooled share, so a few clusters can never be strong evidence.
    effect = ((sums - share * sizes) ** 2).sum() / (share * (1 - share) * sizes.sum())
    correlation = min(1, (effect - 1) * sizes.sum() / max(1, (sizes * (sizes - 1)).sum()))
    counts = []
    for side in sides:
        size = side.sizes.sum()
        own_effect = 1 + correlation * ((side.sizes**2).sum() / size - 1)
        effective = max(1, round(size / max(1, effect, own_effect)))
        counts += [round(side.mean * effective), effective]
    return fisher(*counts)


def fisher(hits: int, size: int, other_hits: int, other_size: int) -> float:
    """Twice the smaller tail."""
    if hits * other_size < other_hits * size:
        hits, size, other_hits, other_size = other_hits, other_size, hits, size
    total = hits + other_hits
    first = log_choose(size, hits) + log_choose(other_size, other_hits) - log_choose(size + other_size, total)
    counts = np.arange(hits, min(size, total), dtype=np.float64)
    ratios = (size - counts) * (total - counts) / ((counts + 1) * (other_size - total + counts + 1))
    return min(1.0, 2 * math.exp(first) * (1 + float(np.cumprod(ratios).sum())))


def mean_test(before: Totals, after: Totals) -> float:
    """A t test with cluster-robust errors: Welch's or the pooled one, whichever is the larger."""
    sides = before.capped(), after.capped()
    freedom = min(len(side.sizes) for side in sides) - 1
    if freedom < 1:
        return 1.0
    pooled = Totals(*(np.concatenate(column) for column in zip(*sides, strict=True)))
    spread = ((pooled.sums - pooled.mean * pooled.sizes) ** 2).sum() / pooled.sizes.sum()
    variance = max(
        sum(((side.sums - side.mean * side.sizes) ** 2).sum() / side.sizes.sum() ** 2 for side in sides),
        sum(spread / side.sizes.sum() for side in sides),
    )
    if variance < 1e-18:
        return 1.0
    squared = (sides[1].mean - sides[0].mean) ** 2 / variance
    return _normal_tails(math.sqrt((freedom - 0.5) * math.log1p(squared / freedom)))  # Wallace's t to z


def paired_test(differences: Floats) -> float:
    """How often random signs would give so large a sum, by the normal approximation."""
    scale = math.sqrt((differences**2).sum())
    return _normal_tails(abs(differences.sum()) / scale) if scale > 1e-9 else 1.0


def effect_size(share: float, other: float) -> float:
    """Cohen's h, without its sign. It is 0.2 from 50% to 60%, and from 0% to 1%."""
    return 2 * abs(math.asin(math.sqrt(share)) - math.asin(math.sqrt(other)))


def _normal_tails(z: float) -> float:
    return math.erfc(z / math.sqrt(2))


def log_choose(size: int, chosen: int) -> float:
    return math.lgamma(size + 1) - math.lgamma(chosen + 1) - math.lgamma(size - chosen + 1)
