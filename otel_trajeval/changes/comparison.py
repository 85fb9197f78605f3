"""Compares two samples of runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count

import numpy as np

from otel_trajeval.changes.causes import by_cause
from otel_trajeval.changes.change import Change, CommonPath, Comparison, Side
from otel_trajeval.changes.features import AMOUNTS
from otel_trajeval.changes.mix import rest_of_path
from otel_trajeval.changes.sample import Sample, plain_name
from otel_trajeval.changes.shifts import Shift, find_shifts
from otel_trajeval.changes.table import Flags, Table
from otel_trajeval.changes.wording import MIX, finished, sentence

ALPHA = 0.02  # the probability of any report when nothing changed, at most
MIN_CLUSTERS = 30
_EXAMPLES, _PATHS, _RELATED = 3, 5, 8


def compare(before: Sample, after: Sample, *, findings: bool = True) -> Comparison:
    table = Table(before.runs, after.runs)
    changes = [describe(table, group, after.label) for group in grouped_shifts(table, ALPHA, findings=findings)]
    sides = _side(table, before, ~table.is_after), _side(table, after, table.is_after)
    return Comparison(changes=changes, before=sides[0], after=sides[1], too_few=None if changes else _too_few(*sides))


def grouped_shifts(table: Table, alpha: float, *, findings: bool = True) -> list[list[Shift]]:
    """One group for each cause, the weightiest first."""
    if table.is_after.all() or not table.is_after.any():
        return []
    # Under two policies, findings say more about the policy than about the agent.
    is_one_policy = len({run.policy for run in table.runs}) == 1
    shifts = find_shifts(table, alpha, findings=findings and is_one_policy)
    return by_cause(table, shifts) if shifts else []


def describe(table: Table, group: list[Shift], label: str | None) -> Change:
    head, *others = group
    if head.kind == "telemetry":
        others = [shift for shift in others if not shift.mix]  # they would read as steps that were dropped
    text = sentence(table, head)
    old, new = _showing(table, head)
    # One sentence for each family and tool: a dropped step no longer precedes any of the steps after it.
    related = {(head.family, head.tool): head}
    for shift in others:
        if shift is not head.replaces:
            related.setdefault((shift.family, shift.tool or shift.feature[-1]), shift)
    # Taking each kind in turn keeps a dozen new tools from hiding those that are gone.
    turns = defaultdict[str, Iterator[int]](count)
    shown = sorted(list(related.values())[1:], key=lambda shift: next(turns[shift.kind]))
    more = [f"There are {len(shown) - _RELATED} more differences."] * (len(shown) > _RELATED + 1)
    tools = [*head.tools, *(tool for shift in others if shift.family != "order" and (tool := shift.tool))]
    return Change(
        kind=head.kind,
        tools=list(dict.fromkeys(map(plain_name, tools))),
        agents=list(dict.fromkeys(agent for shift in group for agent in shift.agents)),
        before=head.before,
        after=head.after,
        message=finished(f"in {label}, {text}" if label else text) + f" {MIX}" * head.mix,
        examples=_examples(table, head, new),
        examples_before=_examples(table, head, old),
        p=head.p,
        mix=head.mix,
        related=[finished(sentence(table, shift)) for shift in shown[: _RELATED + (not more)]] + more,
        paths_before=common_paths(table, old),
        paths_after=common_paths(table, new),
    )


def _showing(table: Table, shift: Shift) -> tuple[Flags, Flags]:
    """Earlier runs that show the old behaviour, and later ones that show the new. They are of like tasks if any are."""
    old, new = shift.measure.applies & ~shift.moved & ~table.is_after, shift.moved & table.is_after
    if shift.replaces:
        old &= shift.replaces.measure.values > 0
    if shift.family == "usage":
        rest = rest_of_path(table, shift)[1]
        if (alike := new & np.isin(rest, rest[old])).any():
            return old & np.isin(rest, rest[new]), alike
    return old, new


def _examples(table: Table, shift: Shift, chosen: Flags) -> list[str]:
    """Of different clusters: the latest, or for an amount those nearest to the middle."""
    rows = np.flatnonzero(chosen)
    if shift.family in AMOUNTS and len(rows):
        ranks = np.abs(shift.measure.values[rows] - np.median(shift.measure.values[rows]))
    else:
        ranks = -np.array([table.runs[at].time for at in rows])
    by_cluster: dict[int, str] = {}
    for at in rows[np.argsort(ranks, kind="stable")]:
        by_cluster.setdefault(table.cluster[at], table.runs[at].trace_id)
        if len(by_cluster) == _EXAMPLES:
            break
    return list(by_cluster.values())


def common_paths(table: Table, chosen: Flags) -> list[CommonPath]:
    runs = [table.runs[at] for at in np.flatnonzero(chosen)]
    examples = {run.path: run.trace_id for run in runs}
    counts = Counter(run.path for run in runs).most_common(_PATHS)
    return [CommonPath(list(path), times / len(runs), examples[path]) for path, times in counts]


def _side(table: Table, sample: Sample, chosen: Flags) -> Side:
    whole = chosen & table.is_whole
    return Side(
        label=sample.label,
        runs=sample.total,
        sampled=int(chosen.sum()),
        clusters=table.clusters_in(whole),
        paths=common_paths(table, whole),
    )


def _too_few(before: Side, after: Side) -> str | None:
    name, side = min(("before", before), ("after", after), key=lambda pair: pair[1].clusters)
    if side.clusters >= MIN_CLUSTERS:
        return None
    text = f"Too few runs to tell: each side needs {MIN_CLUSTERS}, and there are {side.sampled:,} {name}"
    if side.clusters == side.sampled:
        return f"{text}."
    return (
        f"{text}, which count as {side.clusters}. A conversation's turns count as one, and so do a task's "
        "trials when the sides have different tasks. A run that lacks steps does not count."
    )
