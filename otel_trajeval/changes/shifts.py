"""Finds the features that differ by more than chance, and by enough to matter."""

import numpy as np
from msgspec import Struct

from otel_trajeval.changes.change import Kind
from otel_trajeval.changes.features import AMOUNTS, ROUTES, Feature, Measure, families, measure
from otel_trajeval.changes.table import Codes, Flags, Table
from otel_trajeval.stats.two_sample import Floats, Totals, effect_size, mean_test, paired_test, share_test

_MIN_EFFECT, _MIN_POINTS, _MIN_NEW = 0.15, 0.02, 0.005
_MIN_RATIO = 1.15
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("lost_steps", "gap"), "telemetry"),
    **dict.fromkeys(ROUTES, "routing"),
    **dict.fromkeys(("idle", "length"), "length"),
    "failures": "tool_failures",
    "order": "order",
    "repeats": "repeats",
    "ending": "ending",
    "finding": "finding",
    "tokens": "tokens",
    "cost": "cost",
}


class Shift(Struct, eq=False):
    feature: Feature
    measure: Measure
    before: float
    after: float
    p: float
    is_transient: bool = False  # of failures: most of the difference is in transient ones
    mix: bool = False
    replaces: "Shift | None" = None  # of a tool that is used in another's place
    fails_with: "tuple[Shift, ...]" = ()  # of failures: the other tools of the same outage

    @property
    def family(self) -> str:
        return self.feature[0]

    @property
    def kind(self) -> Kind:
        if self.family != "usage":
            return _KINDS[self.family]
        return "new_tool" if not self.before else "tool_gone" if not self.after else "tool_usage"

    @property
    def tool(self) -> str | None:
        """The one whose calls changed. Of an order, that is the one that came first."""
        return self.feature[1] if self.family in ("usage", "failures", "repeats", "order", "caller") else None

    @property
    def tools(self) -> list[str]:
        if self.family == "order":
            return list(self.feature[1:])
        return [tool for shift in (self, self.replaces) if shift and (tool := shift.tool)]

    @property
    def agents(self) -> list[str]:
        return list(self.feature[2 if self.family == "caller" else 1 :]) if self.family in ROUTES else []

    @property
    def difference(self) -> float:
        return self.after - self.before

    @property
    def moved(self) -> Flags:
        """The runs that behave in the way that became more common."""
        values = self.measure.values
        if self.family in AMOUNTS:
            return self.measure.applies & (values > self.after if self.difference > 0 else values < self.after + 1e-12)
        return self.measure.applies & (values > 0 if self.difference > 0 else values <= 0)

    def remaining(self, table: Table, strata: Codes, chosen: Flags | None = None) -> tuple[float, float]:
        """What share of the difference is left when like is compared with like, and what share of the later runs
        had something to be compared with."""
        values, all_weights = self.measure
        weights = all_weights if chosen is None else all_weights * chosen
        (sums, sizes), (later_sums, later_sizes) = (
            totals(strata, values, weights * side) for side in (~table.is_after, table.is_after)
        )
        shared = (sizes > 0) & (later_sizes > 0)
        if not shared.any():
            return 0.0, 0.0
        expected = sums[shared] / sizes[shared] * later_sizes[shared]
        within = (later_sums[shared] - expected).sum() / later_sizes[shared].sum()
        return float(within / self.difference), float(later_sizes[shared].sum() / all_weights[table.is_after].sum())


def find_shifts(table: Table, alpha: float, *, findings: bool) -> list[Shift]:
    """With no true difference, the probability of finding any is at most `alpha` (Bonferroni, by family)."""
    groups = [(features, tests) for features, tests in families(table, findings=findings) if tests]
    tested = ((shift_in(table, feature), tests) for features, tests in groups for feature in features)
    return [shift for shift, tests in tested if shift and shift.p <= alpha / len(groups) / tests]


def shift_in(table: Table, feature: Feature) -> Shift | None:
    """None unless it is large enough to matter."""
    measured = measure(table, feature)
    before, after = measured.mean(~table.is_after), measured.mean(table.is_after)
    if before is None or after is None or not matters(feature, before, after):
        return None
    values, weights = measured
    if feature[0] == "failures":
        # An outage stands out more among the transient errors than among all, most of which depend on the task.
        transient = measure(table, ("transient", feature[1]))
        part = ((transient.mean(table.is_after) or 0) - (transient.mean(~table.is_after) or 0)) / (after - before)
        candidates = [values, transient.values] if 0.5 <= part <= 2 else [values]
        p = min(_test(table, each, weights, is_share=True) for each in candidates)
        return Shift(feature, measured, before, after, min(1.0, 2 * p), is_transient=part >= 0.5)
    if feature[0] not in AMOUNTS:
        return Shift(feature, measured, before, after, _test(table, values, weights, is_share=True))
    # Logarithms show a change in most runs, and the clipped values one in the largest. An outlier sways neither.
    known = values[measured.applies]
    clipped = Measure(np.minimum(values, np.quantile(known, 0.99)), weights)
    low, high = clipped.mean(~table.is_after) or 0, clipped.mean(table.is_after) or 0
    if not matters(feature, low, high) or (high > low) != (after > before):
        return None
    scale = np.median(known[known > 0])
    p = min(_test(table, each, weights, is_share=False) for each in (np.log1p(values / scale), clipped.values / scale))
    return Shift(feature, measured, before, after, min(1.0, 2 * p))


def matters(feature: Feature, before: float, after: float) -> bool:
    low, high = sorted((before, after))
    if feature[0] in AMOUNTS:
        return high > low * _MIN_RATIO
    if feature[0] in ("usage", "agent", "finding") and not low:
        return high >= _MIN_NEW
    return high - low >= _MIN_POINTS and effect_size(low, min(high, 1)) >= _MIN_EFFECT


def _test(table: Table, values: Floats, weights: Floats, *, is_share: bool) -> float:
    sides = ~table.is_after, table.is_after
    before, after = (totals(table.cluster, values, weights * side) for side in sides)
    p = (share_test if is_share else mean_test)(before, after)
    # Where both sides tried the same tasks, each task is its own control.
    old, new = (totals(table.task, values, weights * side * table.has_task) for side in sides)
    paired = (old.sizes > 0) & (new.sizes > 0)
    if 2 * new.sizes[paired].sum() < after.sizes.sum():
        return p
    differences = new.sums[paired] / new.sizes[paired] - old.sums[paired] / old.sizes[paired]
    agrees = (differences.sum() > 0) == (after.mean > before.mean)
    return min(1.0, 2 * min(p, paired_test(differences) if agrees else 1))


def totals(groups: Codes, values: Floats, weights: Floats) -> Totals:
    return Totals(np.bincount(groups, values * weights).astype(float), np.bincount(groups, weights).astype(float))
