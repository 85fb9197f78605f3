"""The runs that match the filters, how far they reach, and what the filters can be set to."""

import math
from datetime import UTC, datetime
from typing import Any

from otel_trajeval.console.conditions import Conditions
from otel_trajeval.console.findings import BESIDE_THE_CHECKS, others
from otel_trajeval.console.problem import bad_link
from otel_trajeval.console.scope import Query, Scope
from otel_trajeval.console.store import Store
from otel_trajeval.history import Selection
from otel_trajeval.history.filters import among, timestamp
from otel_trajeval.report.findings import LEVELS, meaning_of
from otel_trajeval.report.views import one_line

MAX_ROWS = 1001
_MAX_CHOICES, _MAX_WORDS, _TOP = 1000, 12, 5
_SEARCHED = 4 << 20  # bytes of files, unless all are asked for
_GRAVITY = """CASE WHEN safety_pass = false THEN 8 WHEN status = 'fail' THEN 6 WHEN outcome = 'error' THEN 4
    WHEN status = 'inconclusive' THEN 2 ELSE 0 END + kept::INTEGER"""
_RANKS = {"newest": "0", "slowest": "duration_ms", "most tokens": "total_tokens", "most tool calls": "len(tools)"}
_ROWS = f"""
SELECT key, trace_id AS id, status, safety_pass = false AS unsafe, outcome = 'error' AS crashed, epoch(time) AS time,
    service, service_version AS version, tenant, task_id AS task, tools[:40] AS title, len(tools) AS calls,
    total_tokens AS tokens, duration_ms AS ms, kept, findings, {others()} AS others
FROM runs WHERE time BETWEEN ? AND ? AND
"""
_REACH = """
SELECT tenant, service_version, grouping(tenant), count(*) AS runs, epoch(min(time)), epoch(max(time))
FROM found GROUP BY GROUPING SETS ((tenant), (service_version)) ORDER BY runs DESC, 1, 2
"""


def runs(store: Store, query: Query) -> dict[str, Any]:
    scope, conditions, note = Scope.of(query), Conditions(query), None
    limit = min(int(text), MAX_ROWS) if (text := query.get("limit", "")).isdecimal() and len(text) < 9 else 100
    if words := query.get("q", "").split():
        if len(words) > _MAX_WORDS:
            raise bad_link(f"A search can have at most {_MAX_WORDS} words")
        keys, searched_from = store.kept.search(words, scope.since, math.inf if "deep" in query else _SEARCHED)
        conditions.search(words, keys)
        note = "Ids, tenants and exact tool names were searched in every run, and content in the runs that have it kept"
        if searched_from:
            note += f" since {datetime.fromtimestamp(searched_from, UTC):%Y-%m-%d %H:%M} UTC"
    rank = _RANKS.get(query.get("order", ""), _GRAVITY)

    def use(selection: Selection) -> dict[str, Any]:
        found = f"SELECT key, time, tenant, service_version, {rank} AS rank FROM runs WHERE {conditions.sql}"
        ((matching,),) = selection.sql(f"CREATE TEMP TABLE found AS {found}", conditions.parameters)
        total = matching if conditions.sql == "true" else selection.sql("SELECT count(*) FROM runs")[0][0]
        if not total:
            raise store.no_runs()
        first = selection.sql("SELECT key, time FROM found ORDER BY rank DESC, time DESC, key LIMIT ?", [limit])
        return {"rows": _rows(selection, dict(first)), "matching": matching, "of": total, "reach": _reach(selection)}

    return store.read(scope, use, scores="score" in query) | {
        "meaning": conditions.check and meaning_of(conditions.check),
        "note": note and f"{note}.",
        "canSearchDeeper": bool(words and searched_from),
        "caveat": store.caveat,
    }


def _rows(selection: Selection, times: dict[int, datetime]) -> list[dict[str, Any]]:
    if not times:
        return []
    result = selection.connection.execute(_ROWS + among(times), [min(times.values()), max(times.values())])
    names = [column[0] for column in result.description]
    rows = {values[0]: dict(zip(names[1:], values[1:], strict=True)) for values in result.fetchall()}
    for row in rows.values():
        row["title"] = one_line(" → ".join(row["title"] or ()))
        levels = {(one["check"], one["level"]) for one in (*(row["findings"] or ()), *row.pop("others"))}
        ranked = sorted(levels, key=lambda one: (LEVELS.index(one[1]), one[0]))
        row["findings"] = [{"check": check, "level": level} for check, level in ranked]
    return [rows[key] for key in times]


def _reach(selection: Selection) -> dict[str, Any]:
    found = selection.sql(_REACH)
    tenants = [(tenant, size) for tenant, _, _, size, *_ in found if tenant]
    versions = [(version, size) for _, version, _, size, *_ in found if version]
    return {
        "first": min((row[4] for row in found), default=None),
        "last": max((row[5] for row in found), default=None),
        "tenants": {"count": len(tenants), "top": tenants[:_TOP]},
        "versions": {"count": len(versions), "top": versions[:_TOP]},
    }


def scopes(store: Store, query: Query) -> dict[str, list[str]]:
    """Every service of the period, and the versions and tenants of the chosen one."""
    return _choices(store, query, {"service": "service", "version": "service_version", "tenant": "tenant"})


def choices(store: Store, query: Query) -> dict[str, list[str]]:
    found = _choices(
        store, query, {"check": "unnest(checks || undecided)", "agent": "unnest(agents)", "tool": "unnest(tools)"}
    )
    return found | {"check": sorted({*found["check"], *BESIDE_THE_CHECKS})}


def _choices(store: Store, query: Query, columns: dict[str, str]) -> dict[str, list[str]]:
    """Of each, the commonest, by name."""
    scope = Scope.of(query)
    until = timestamp(math.inf if scope.is_open else scope.until)

    def values(selection: Selection, column: str) -> list[str]:
        service = None if column == "service" else scope.service
        rows = f"SELECT {column} AS value FROM runs WHERE time < $until AND ($service IS NULL OR service = $service)"
        counted = f"SELECT value FROM ({rows}) WHERE value != '' GROUP BY 1 ORDER BY count(*) DESC LIMIT {_MAX_CHOICES}"
        return sorted(value for (value,) in selection.sql(counted, {"until": until, "service": service}))

    return store.read_as_stored(scope.since, lambda runs: {name: values(runs, sql) for name, sql in columns.items()})
