"""Tools by calls, errors and latency, and who called what."""

from collections import Counter
from itertools import accumulate
from typing import Any

from otel_trajeval.console.scope import Query, Scope
from otel_trajeval.console.store import Store
from otel_trajeval.history import Selection
from otel_trajeval.report.digest import UNNAMED, Edge, Tool, ranked_edges, ranked_tools

_MOST = 2000  # a model can invent any number of names
_CALLS = "(SELECT unnest(calls, max_depth := 2) FROM runs) AS c"
# Latencies are counted in steps of 1%, which takes far less time and memory than sorting them.
_TOOLS = f"""
SELECT c.name, round(ln(c.duration_ms + 1) * 100)::INTEGER, count(*), count(c.failed), count(*) - count(c.repeats),
    min(c.duration_ms)
FROM {_CALLS} WHERE c.is_handoff IS NULL GROUP BY ALL
"""
_EDGES = f"""
SELECT c.is_handoff, c.actor, c.name, c.forbidden, c.repeats, count(*), count(c.failed) FROM {_CALLS} GROUP BY ALL
"""


def tools(store: Store, query: Query) -> dict[str, Any]:
    found: dict[str, Tool] = {}
    latencies: dict[str, Counter[int]] = {}
    for named, _, calls, errors, runs, took in _read(store, query, _TOOLS):
        name = named or UNNAMED
        tool = found.get(name) or found.setdefault(name, Tool(name))
        tool.calls, tool.errors, tool.runs = tool.calls + calls, tool.errors + errors, tool.runs + runs
        if took is not None:
            latencies.setdefault(name, Counter())[took] += calls
    for name, counts in latencies.items():
        found[name].median_ms, found[name].p95_ms = _quantile(counts, 0.5), _quantile(counts, 0.95)
    return {"tools": ranked_tools(found.values())[:_MOST], "caveat": _caveat(store, len(found))}


def edges(store: Store, query: Query) -> dict[str, Any]:
    found: dict[tuple[str, str, str], Edge] = {}
    for is_handoff, actor, name, level, repeats, calls, errors in _read(store, query, _EDGES):
        key = ("handoff" if is_handoff else "tool_call", actor or UNNAMED, name or UNNAMED)
        edge = found.get(key) or found.setdefault(key, Edge(*key))
        edge.calls += calls
        edge.errors += errors
        edge.runs += calls * (repeats != "edge")
        edge.forbidden += calls * (level in ("critical", "fail"))
        edge.critical += calls * (level == "critical")
        edge.warned += calls * (level == "warn")
    return {"edges": ranked_edges(found.values())[:_MOST], "caveat": _caveat(store, len(found))}


def _read(store: Store, query: Query, sql: str) -> list[tuple[Any, ...]]:
    def use(runs: Selection) -> list[tuple[Any, ...]]:
        if not (found := runs.sql(sql)) and not runs.sql("SELECT 1 FROM runs LIMIT 1"):
            raise store.no_runs()
        return found

    return store.read(Scope.of(query), use)


def _caveat(store: Store, count: int) -> str | None:
    return store.caveat or (f"These are the first {_MOST:,} of {count:,}." if count > _MOST else None)


def _quantile(counts: Counter[int], level: float) -> int:
    values, wanted = sorted(counts), level * counts.total()
    reached = accumulate(counts[value] for value in values)
    return next(value for value, count in zip(values, reached, strict=True) if count >= wanted)
