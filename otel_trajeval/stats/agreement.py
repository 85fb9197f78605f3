"""How well two raters agree on an ordered scale. Intervals are 95% percentile bootstraps over the rated items."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from otel_trajeval.stats.clustered import Floats

_RESAMPLES = 2000


class Figure(Struct):
    value: float
    low: float
    high: float


class Agreement(Struct):
    runs: int
    kappa: Figure | None  # None when both gave one and the same rating throughout
    bias: Figure  # the second rater's mean less the first's
    exact: float  # the share of equal ratings
    confusion: list[list[int]]  # a row for each rating of the first, a column for each of the second


def agreement(pairs: Sequence[tuple[int, int]], scale: range) -> Agreement:
    """Cohen's kappa with quadratic weights, which on a scale of two is the plain one."""
    tables = _with_resamples(pairs, scale)
    bias = _figure((tables * _gaps(len(scale))).sum(axis=(1, 2)) / len(pairs))
    assert bias is not None
    exact = float(np.trace(tables[0])) / len(pairs)
    return Agreement(len(pairs), _figure(_kappas(tables)), bias, exact, tables[0].astype(int).tolist())


def kappa_change(triples: Sequence[tuple[int, int, int]], scale: range) -> Figure | None:
    """Of each truth, old rating and new rating: the new kappa less the old, paired by item."""
    tables = _with_resamples(triples, scale)
    return _figure(_kappas(tables.sum(axis=2)) - _kappas(tables.sum(axis=3)))


def _with_resamples(ratings: Sequence[tuple[int, ...]], scale: range) -> Floats:
    """The table of counts, and after it its resamples. Drawing cells is drawing items, at any number of items."""
    table = np.zeros((len(scale),) * len(ratings[0]))
    np.add.at(table, tuple(np.array(ratings).T - scale.start), 1)
    # Seeded, because the same labels must always give the same decision.
    drawn = np.random.default_rng(0).multinomial(len(ratings), table.ravel() / len(ratings), _RESAMPLES)
    return np.concatenate([table[None], drawn.reshape(-1, *table.shape)])


def _gaps(levels: int) -> NDArray[np.int64]:
    return np.arange(levels)[None, :] - np.arange(levels)[:, None]


def _kappas(tables: Floats) -> Floats:
    weights = _gaps(tables.shape[1]) ** 2
    by_chance = np.einsum("ni,nj,ij->n", tables.sum(axis=2), tables.sum(axis=1), weights) / tables[0].sum()
    seen = (tables * weights).sum(axis=(1, 2))
    kappas: Floats = 1 - np.divide(seen, by_chance, out=np.full(len(tables), np.nan), where=by_chance > 0)
    return kappas


def _figure(values: Floats) -> Figure | None:
    if np.isnan(values[0]):
        return None
    low, high = np.nanquantile(values, [0.025, 0.975])
    return Figure(float(values[0]), float(low), float(high))
