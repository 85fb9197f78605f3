"""Everything that is compared, and how each is measured on a run."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from otel_trajeval.changes.table import NEVER, Flags, Table
from otel_trajeval.model.trajectory import DETAIL_GAPS, Gap
from otel_trajeval.stats.two_sample import Floats

# A family, and then what it is of:
#   usage TOOL, failures TOOL, transient TOOL, repeats TOOL AT_LEAST, order FIRST SECOND, idle,
#   agent NAME, handoff FROM TO, caller TOOL AGENT, ending OUTCOME, finding CHECK, lost_steps, gap NAME,
#   length, tokens, cost
Feature = tuple[str, ...]

AMOUNTS = ("length", "tokens", "cost")  # all others are shares
ROUTES = ("agent", "handoff", "caller")
_REPEATS = (2, 3, 4, 6, 10, 20, 40, 100)
_MIN_RUNS = 3  # with fewer on the two sides together, no test could succeed
_HABIT = 0.8  # an order is compared only where one side nearly always kept it


class Measure(NamedTuple):
    values: Floats  # of each run
    weights: Floats  # 0 where it does not apply

    @property
    def applies(self) -> Flags:
        return self.weights > 0

    def mean(self, chosen: Flags) -> float | None:
        weight = self.weights[chosen].sum()
        return float((self.values[chosen] * self.weights[chosen]).sum() / weight) if weight else None


def measure(table: Table, feature: Feature) -> Measure:
    whole = table.is_whole
    match feature:
        case ("usage", tool):
            return _measure(table.calls_of(tool) > 0, whole)
        case ("failures" | "transient" as family, tool):
            calls = table.calls_of(tool)
            failures = getattr(table, family)[:, table.tools[tool]] if tool in table.tools else calls
            return _measure(failures / np.maximum(calls, 1), calls)
        case ("repeats", tool, least):
            return _measure(table.calls_of(tool) >= int(least), whole & (table.calls_of(tool) > 0))
        case ("order", first, second):
            applies = table.has_whole_past & (table.calls_of(second) > 0)
            if first not in table.tools or second not in table.tools:
                return _measure(np.zeros_like(applies), applies)
            return _measure(table.earliest[:, table.tools[first]] < table.first[:, table.tools[second]], applies)
        case ("idle",):
            return _measure(table.flags(not run.calls for run in table.runs), whole)
        case ("agent", _):
            return _measure(table.having(feature), whole & ~table.having(("gap", Gap.ACTORS)))
        case ("handoff", source, _):
            named = whole & ~table.having(("gap", Gap.ACTORS))
            return _measure(table.having(feature), named & table.having(("agent", source)))
        case ("caller", tool, _):
            named = whole & ~table.having(("gap", Gap.ACTORS))
            return _measure(table.having(feature), named & (table.calls_of(tool) > 0))
        case ("ending" | "finding", _):
            return _measure(table.having(feature), whole)
        case ("lost_steps",):
            return _measure(~whole, np.ones_like(whole))
        case ("gap", _):
            return _measure(table.having(feature), np.ones_like(whole))
        case ("length" | "tokens" | "cost" as amount,):
            values = np.array([getattr(run, amount) for run in table.runs], np.float64)
            known = whole & np.isfinite(values) & (values >= 0)
            if amount != "length":
                known &= ~table.having(("gap", Gap.TOKENS))
            return _measure(np.where(known, values, 0), known)
    raise ValueError(f"unknown feature {feature}")


def _measure(values: np.ndarray, weights: np.ndarray) -> Measure:
    return Measure(values.astype(np.float64), weights.astype(np.float64))


def families(table: Table, *, findings: bool) -> Iterator[tuple[list[Feature], int]]:
    """Groups of features, each with the number of tests that it counts as.

    That number depends only on the two sides taken together, so choosing what to test adds no false discoveries.
    """
    tools = [tool for tool in table.tools if np.count_nonzero(table.calls_of(tool)) >= _MIN_RUNS]
    marks = sorted(mark for mark, runs in table.marks.items() if len(runs) >= _MIN_RUNS)
    groups: list[list[Feature]] = [
        [("usage", tool) for tool in tools],
        [("failures", tool) for tool in tools if table.failures[:, table.tools[tool]].any()],
        [
            ("repeats", tool, str(least))
            for tool in tools
            for least in _REPEATS
            if np.count_nonzero(table.calls_of(tool) >= least) >= _MIN_RUNS
        ],
        sorted((mark for mark in marks if mark[0] in ROUTES), key=lambda mark: -len(table.marks[mark]))[:2000],
        [
            *(mark for mark in marks if mark[0] == "ending" and mark[1] != "ok"),
            *(mark for mark in marks if mark[0] == "finding" and findings),
            *(mark for mark in marks if mark[0] == "gap" and mark[1] in DETAIL_GAPS),
            *((name,) for name in ("lost_steps", "idle", *AMOUNTS)),
        ],
    ]
    yield from ((group, len(group)) for group in groups if group)
    yield _orders(table, tools)


def _orders(table: Table, tools: list[str]) -> tuple[list[Feature], int]:
    names, found, tests = list(table.tools), list[Feature](), 0
    for second in tools:
        column = table.tools[second]
        rows = np.flatnonzero(table.has_whole_past & (table.first[:, column] != NEVER))
        precedes, is_after = table.earliest[rows] < table.first[rows, column, None], table.is_after[rows]
        if is_after.all() or not is_after.any():
            continue
        possible = precedes.sum(axis=0) >= _MIN_RUNS
        possible[column] = False
        tests += int(possible.sum())
        before, after = precedes[~is_after].mean(axis=0), precedes[is_after].mean(axis=0)
        habits = possible & (np.maximum(before, after) >= _HABIT) & (before != after)
        found += [("order", names[at], second) for at in np.flatnonzero(habits)]
    return found, tests
