"""Groups the shifts that have one cause. The first of each group is the nearest to that cause."""

import math
from typing import get_args

import numpy as np
from msgspec.structs import replace

from otel_trajeval.changes.change import Kind
from otel_trajeval.changes.features import AMOUNTS, Measure
from otel_trajeval.changes.mix import Mix
from otel_trajeval.changes.shifts import Shift
from otel_trajeval.changes.table import Table

_ORDER = get_args(Kind)  # causes before their effects
_OF_WHOLE_RUNS = ("ending", "finding", "idle", *AMOUNTS)
_MIN_RUNS = 10
_MIN_OUTAGE = 3  # tools; two can well have a reason each
_MAX_CAUSES = 30  # the rest go with the last


def by_cause(table: Table, shifts: list[Shift]) -> list[list[Shift]]:
    """Those that a mix of tasks could explain come last, as one group."""
    _pair_replacements(table, shifts)
    mix = Mix(table, shifts)
    for shift in shifts:
        shift.mix = mix.could_explain(shift)
    groups: list[list[Shift]] = []
    mixed: list[Shift] = []
    shifts = sorted(shifts, key=lambda shift: _rank(table, shift))
    in_outages = _join_outages(shifts)
    for shift in shifts:
        if shift in in_outages:
            continue
        home = next((group for group in groups if _shares_subject(group, shift)), None)
        home = home or next((group for group in groups if follows_from(table, _pooled(group[0]), shift)), None)
        if home or len(groups) >= _MAX_CAUSES:
            (home or groups[-1]).extend([shift, *shift.fails_with])
        elif shift.mix and shift.kind != "new_tool":
            mixed.append(shift)
        else:
            groups.append([shift, *shift.fails_with])
    groups.sort(key=lambda group: (group[0].mix, min(shift.p for shift in group)))
    mixed.sort(key=lambda shift: (shift.family != "usage", shift.p))
    mixed[:0] = [shift for group in groups if group[0].mix for shift in group]
    return [group for group in groups if not group[0].mix] + [mixed] * bool(mixed)


def _rank(table: Table, shift: Shift) -> tuple[float, ...]:
    is_total = shift.family == "idle" and not shift.mix
    kind: Kind = "new_tool" if shift.replaces else "tool_failures" if is_total else shift.kind
    if shift.family == "order" and shift.difference > 0:
        kind = "tool_usage"  # when two steps change places, the order that was lost says more
    strength, distance = math.log(max(shift.p, 1e-300)), 0.0
    if shift.family == "order":
        # Of the many steps that used to follow a dropped one, the next says the most.
        first, second = (table.tools[tool] for tool in shift.tools)
        kept = shift.measure.applies & (shift.measure.values > 0)
        distance = round(float((table.first[kept, second] - table.earliest[kept, first].astype(float)).mean()))
    is_weak = shift.family == "order" and max(shift.before, shift.after) < 0.95
    detail = {"agent": 1, "caller": 2, "gap": 2}.get(shift.family, 0)
    return shift.mix and shift.kind != "new_tool", _ORDER.index(kind), detail, is_weak, distance, strength


def _pair_replacements(table: Table, shifts: list[Shift]) -> None:
    """One tool replaces another if it is new or nearly, and runs call one or the other as often as they did."""
    usage = sorted((shift for shift in shifts if shift.family == "usage"), key=lambda shift: shift.p)
    fallen = [shift for shift in usage if shift.difference < 0]
    sides = table.is_whole & ~table.is_after, table.is_whole & table.is_after
    for risen in (shift for shift in usage if shift.before <= shift.after / 10):
        calls, fits = risen.measure.values > 0, []
        for other in fallen:
            old = other.measure.values > 0
            before, after = ((calls | old)[side].mean() for side in sides)
            error = math.sqrt(before * (1 - before) * sum(1 / side.sum() for side in sides))
            if abs(after - before) < min(risen.difference, risen.difference / 5 + 2 * error):
                # Of two tools that fell alike, it is the one that had the same neighbours.
                rest = table.tool_sets_without((*risen.tools, *other.tools))[1]
                alike = np.isin(rest[calls & sides[1]], rest[old & sides[0]]).mean()
                if alike >= 0.5 and (calls & old)[sides[1]].sum() <= calls[sides[1]].sum() / 5:
                    fits.append((alike, -other.p, other))
        if fits:
            risen.replaces = max(fits, key=lambda fit: fit[:2])[2]
            fallen.remove(risen.replaces)


def _join_outages(shifts: list[Shift]) -> set[Shift]:
    """Tools whose failures move together and about as far have one gateway or backend. Returns all but each first."""
    failing, joined = [shift for shift in shifts if shift.family == "failures" and not shift.mix], set[Shift]()
    while failing:
        head, *failing = failing
        alike = [shift for shift in failing if 0.5 <= shift.difference / head.difference <= 2]
        if len(alike) + 1 >= _MIN_OUTAGE:
            head.fails_with = tuple(alike)
            joined.update(alike)
            failing = [shift for shift in failing if shift not in joined]
    return joined


def _pooled(head: Shift) -> Shift:
    """As if the tools of an outage were one."""
    if not head.fails_with:
        return head
    measures = [shift.measure for shift in (head, *head.fails_with)]
    calls = np.sum([one.weights for one in measures], axis=0)
    failures = np.sum([one.values * one.weights for one in measures], axis=0)
    return replace(head, measure=Measure(failures / np.maximum(calls, 1), calls))


def _shares_subject(group: list[Shift], shift: Shift) -> bool:
    head = group[0]
    if head.family == "order" == shift.family and set(head.tools) == set(shift.tools):
        return True
    if head.kind == shift.kind and head.kind in ("telemetry", "routing") and not shift.mix:
        return True
    if head.kind == "tool_failures" and shift.family == "order":
        return False  # a tool that fails is still called
    subjects = {*head.tools[: 2 if head.replaces else 1], *(one.tool for one in group if one.family == "usage")}
    subjects.update(one.tool for one in head.fails_with)
    return shift.tool is not None and shift.tool in subjects and (shift.mix or not head.mix)


def follows_from(table: Table, head: Shift, shift: Shift) -> bool:
    """Whether the shift is gone from the runs that the head did not touch."""
    if head.kind == "telemetry" and shift.mix:
        return True  # long runs lose spans more often, so the whole ones are another mix
    if head.family in AMOUNTS:
        return shift.family in AMOUNTS and (head.difference > 0) == (shift.difference > 0)
    if head.family == "idle":
        return shift.difference < 0
    if shift.family == "failures" or head.family == "lost_steps":
        return False
    moved, after = head.moved, table.is_after
    # Earlier runs that behaved so, if they were few, had reasons of their own and are no guide.
    chosen = ~moved if 3 * moved[~after].mean() <= moved[after].mean() else np.ones_like(moved)
    states = head.measure.applies.astype(np.int64) + moved
    rest = table.tool_sets_without((*head.tools, *shift.tools[:1]))[1]
    has_evidence, applicable = False, (shift.measure.applies & after).sum()
    for strata in (states, rest * 3 + states) if shift.mix or shift.family in _OF_WHOLE_RUNS else (states,):
        left, covered = shift.remaining(table, strata, chosen)
        if covered * applicable >= _MIN_RUNS:
            has_evidence = True
            if left < 0.5:
                return True
    if has_evidence:
        return False
    if shift.mix or shift.family in _OF_WHOLE_RUNS:
        return True
    # Nearly every run was touched. It is one cause if both are in the same runs.
    both, either = (moved & shift.moved)[after].sum(), (moved | shift.moved)[after].sum()
    fewer, more = sorted(abs(one.difference) * one.measure.applies[after].sum() for one in (head, shift))
    is_alike = bool(both >= 0.8 * either and fewer >= 0.7 * more)
    return is_alike and (head.family != "failures" or shift.family == "usage")
