"""Whether users asking for other things could explain a shift, with no change in the agent."""

import numpy as np

from otel_trajeval.changes.features import ROUTES
from otel_trajeval.changes.shifts import Shift, totals
from otel_trajeval.changes.table import Codes, Flags, Table, codes
from otel_trajeval.stats.two_sample import fisher

_PATHS = ("usage", "order", "repeats", *ROUTES)
_EXPLAINED = 0.5  # less than this is left of a difference that is explained
_MIN_COVERED = 0.2
_RARE = 50  # a path that became this many times as common is as good as new
_MAX_ODDS = 100  # by which a mix is thought able to change the odds of an order
# Such a run is cut short, so the tools that it called do not show its task. These rises are too large for a mix.
_MAX_RISE = {("ending", "error"): 10, ("lost_steps",): 3}
_MAX_ERROR_RISE = 4  # in errors such as "not found", which depend on what was asked
_MAX_SETS = 500
# When this many tools rose and as many fell, the tasks may be other ones, and each can look like an edit of an old one.
_TURNOVER, _ONE_TASK = 4, 0.15


class Mix:
    def __init__(self, table: Table, shifts: list[Shift]) -> None:
        self._table = table
        self._tools_shifted = sum(shift.family == "usage" for shift in shifts)
        is_labelled = all(table.has_task[side].mean() >= 0.8 for side in (table.is_after, ~table.is_after))
        self._tasks = table.task if is_labelled else None
        rises = sum(shift.family == "usage" and shift.difference > 0 for shift in shifts)
        self._is_turnover = min(rises, self._tools_shifted - rises) >= _TURNOVER
        self._senders = codes((run.service, run.tenant) for run in table.runs)

    def could_explain(self, shift: Shift) -> bool:
        table = self._table
        if self._tasks is not None and shift.remaining(table, self._tasks)[1] >= _MIN_COVERED:
            return self._may_explain(shift, self._tasks)
        if self._explains(shift, self._senders):
            return True
        if shift.family == "order" and self._is_too_large(shift):
            return False
        if shift.family in _PATHS:
            if self._is_turnover and _reach(table, shift) < _ONE_TASK:
                return True
            return not (self._is_edit(shift) or self._is_everywhere(shift))
        if shift.family == "idle":
            return shift.after < 0.99
        low, high = sorted((shift.before, shift.after))
        if shift.family == "failures":
            if not shift.is_transient and high < _MAX_ERROR_RISE * low:
                return True
            # What follows a call may depend on whether it failed, so only what precedes it shows the task.
            earlier = table.first < table.first[:, table.tools[shift.feature[1]], None]
            return self._explains(shift, codes(map(bytes, np.packbits(earlier, axis=1))))
        if shift.feature in _MAX_RISE and high > _MAX_RISE[shift.feature] * low:
            return False
        return self._may_explain(shift, table.tool_sets[1])

    def _explains(self, shift: Shift, strata: Codes) -> bool:
        left, covered = shift.remaining(self._table, strata)
        return left < _EXPLAINED and covered >= _MIN_COVERED

    def _may_explain(self, shift: Shift, strata: Codes) -> bool:
        """Also when few runs have their like on the other side."""
        left, covered = shift.remaining(self._table, strata)
        return left < _EXPLAINED or covered < _MIN_COVERED

    def _is_edit(self, shift: Shift) -> bool:
        """A mix gives old paths new weights, or adds unrelated ones. A changed agent takes an old path with an edit."""
        table, moved = self._table, shift.moved
        edited = edited_runs(table, shift)
        before, after = moved & ~table.is_after, moved & table.is_after
        found, usual = edited[after].mean(), edited[before].mean() if before.any() else 0
        excess = abs(shift.difference) * (shift.measure.applies & table.is_after).sum()
        if (found - usual) * after.sum() < 0.2 * excess:
            return False
        counts = [table.clusters_in(runs) for side in (before, after) for runs in (edited & side, side)]
        return counts[1] < 10 or fisher(*counts) < 0.01

    def _is_everywhere(self, shift: Shift) -> bool:
        """Whether it holds among runs that are otherwise alike, and is more than one task's giving way to another."""
        table = self._table
        rest = rest_of_path(table, shift)[1]
        if shift.remaining(table, rest)[0] < 0.8 or self._tools_shifted > (shift.family in ("usage", "order")):
            return False
        sides = (
            totals(rest, shift.measure.values, shift.measure.weights * side)
            for side in (~table.is_after, table.is_after)
        )
        (hits, size), (later_hits, later_size) = sides
        agrees = (later_hits * size - hits * later_size) * shift.difference > 0
        counts = np.stack([hits, size, later_hits, later_size], axis=1)[agrees].astype(int)
        return sum(fisher(*each) < 0.01 for each in counts.tolist()) >= 2

    def _is_too_large(self, shift: Shift) -> bool:
        rest = rest_of_path(self._table, shift)[1]
        return odds_ratio(shift.before, shift.after) >= _MAX_ODDS and not self._may_explain(shift, rest)


def rest_of_path(table: Table, shift: Shift) -> tuple[list[frozenset[str]], Codes]:
    """Each run's set of tools, without those whose presence the shift is about."""
    return table.tool_sets_without({"usage": shift.tools, "order": shift.tools[:1]}.get(shift.family, ()))


def edited_runs(table: Table, shift: Shift) -> Flags:
    """The runs that moved, on a path that earlier runs took and hardly ever moved on.

    An earlier run is held against the other clusters of its side, which shows how many such runs chance gives.
    """
    (sets, rest), moved, before = rest_of_path(table, shift), shift.moved, ~table.is_after
    stayed = shift.replaces.measure.values > 0 if shift.replaces else shift.measure.applies & ~moved
    known = np.bincount(rest, stayed & before, len(sets)) > 0
    if shift.family == "usage" and shift.difference > 0 and not shift.replaces:
        known &= [bool(each) for each in sets]  # a tool on its own is a task, not an addition to a path of no tools
    # A second change at the same time alters the rest of the path too, so a set that is new may be a known one's edit.
    usual = [sets[at] for at in np.flatnonzero(known)[:_MAX_SETS]]
    is_new = (np.bincount(rest, before, len(sets)) == 0) & (np.bincount(rest, moved, len(sets)) > 1)
    for at in np.flatnonzero(is_new)[:_MAX_SETS]:
        known[at] = any(2 * len(sets[at] & other) > len(sets[at] | other) for other in usual)
    pairs = np.unique(np.stack([rest, table.cluster])[:, moved & before], axis=1)
    clusters = np.bincount(pairs[0], minlength=len(sets))
    then, now = (np.bincount(rest, moved & side, len(sets)) / side.sum() for side in (before, table.is_after))
    is_rare = np.where(before, clusters[rest] == 1, (then * _RARE <= now)[rest])
    return np.asarray(moved & known[rest] & is_rare)


def _reach(table: Table, shift: Shift) -> float:
    """The share of the later runs that behave otherwise."""
    return abs(shift.difference) * float(shift.measure.applies[table.is_after].mean())


def odds_ratio(*shares: float) -> float:
    """Of the larger of two to the smaller."""
    low, high = sorted(min(max(share, 1e-3), 1 - 1e-3) for share in shares)
    return high / (1 - high) * (1 - low) / low
