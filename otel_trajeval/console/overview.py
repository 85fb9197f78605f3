"""Totals, findings over time, and what to fix first."""

import math
from collections.abc import Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from datetime import datetime
from typing import Any

from otel_trajeval.console.findings import COMPLETED, MAY_HAVE_OTHERS, others
from otel_trajeval.console.scope import LOOK_BACK, Query, Scope
from otel_trajeval.console.store import Store
from otel_trajeval.evaluation.records import Record
from otel_trajeval.history import KeptRuns, Selection
from otel_trajeval.history.filters import among, seconds
from otel_trajeval.history.schema import key_of
from otel_trajeval.report.digest import AXES, Example, Group, Totals, ranked_groups
from otel_trajeval.report.findings import LEVELS, RUN_ERROR, findings_of, meaning_of

_MAX_GROUPS, _MAX_SERIES, _MAX_VERSIONS, _MAX_BUCKETS = 500, 6, 50, 72
_MAX_CRASHES = 10  # groups whose cause is quoted, which takes reading a whole run
_STEPS = (10, 30, 60, 300, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, 24 * 3600)  # seconds

_BUCKET = "least((epoch_us(time) - $start) // $step, $last)"
_SIZES = f"SELECT {_BUCKET}, count(*) FROM runs GROUP BY ALL"
# Most runs pass with nothing to say, so the others are set apart once.
_NOTABLE = f"""
CREATE TEMP TABLE notable AS
SELECT key, time, tenant, service_version, kept, findings, status, safety_pass, outcome, task_success, error_agent,
    error_tool, sampled, efficiency, correctness, economy
FROM runs WHERE sampled OR status != 'pass' OR {MAY_HAVE_OTHERS} OR len(findings) > 0
"""
_COUNTS = f"""
SELECT {_BUCKET}, status, safety_pass = false, outcome = 'error', {COMPLETED},
    CASE WHEN sampled THEN efficiency END, CASE WHEN sampled THEN correctness END, CASE WHEN sampled THEN economy END,
    count(*)
FROM notable GROUP BY ALL
"""
_FOUND = f"""
CREATE TEMP TABLE found AS
SELECT key, time, tenant, service_version, kept, f.check AS name, f.level, f.agent, f.tool FROM (
    SELECT *, unnest([{{'check': f.check, 'level': f.level, 'agent': f.agent, 'tool': f.tool}} FOR f IN findings]) AS f
    FROM notable
    UNION ALL SELECT *, unnest({others()}) FROM notable WHERE {MAY_HAVE_OTHERS}
)
"""
_GROUPS = f"""
FROM (
    SELECT name, level, agent, tool, count(DISTINCT key) AS size, epoch(min(time)), epoch(max(time)),
        count(DISTINCT tenant), list(DISTINCT service_version),
        arg_max(key, epoch_us(time) + CASE WHEN kept THEN 1::BIGINT << 60 ELSE 0 END, 3)
    FROM found GROUP BY ALL
) ORDER BY list_position($levels, level), size DESC LIMIT {_MAX_GROUPS}
"""
_SERIES = f"SELECT name, level, {_BUCKET}, count(DISTINCT key) FROM found GROUP BY ALL"
_VERSIONS = "SELECT service, service_version, epoch(min(time)) FROM runs GROUP BY ALL ORDER BY 3"


def overview(store: Store, query: Query) -> dict[str, Any]:
    scope = Scope.of(query)
    length = scope.until - scope.since
    step = next((one for one in _STEPS if length / one <= _MAX_BUCKETS), 0) or math.ceil(length / _MAX_BUCKETS)
    start = scope.since // step * step
    count = math.ceil((scope.until - start) / step)
    buckets = {"start": round(start * 1e6), "step": step * 10**6, "last": count - 1}

    def use(runs: Selection) -> dict[str, Any]:
        totals, scores = Totals(), {axis: [0] * 5 for axis in AXES}
        all_runs, failed = [0] * count, [0] * count
        for bucket, size in runs.sql(_SIZES, buckets):
            all_runs[bucket] = size
        if not any(all_runs):
            raise store.no_runs()
        runs.sql(_NOTABLE)
        for bucket, status, is_unsafe, has_crashed, has_completed, *rated, size in runs.sql(_COUNTS, buckets):
            _add(totals, status, bool(is_unsafe), has_crashed, size)
            failed[bucket] += size * (status == "fail")
            for axis, score in zip(AXES, rated, strict=True):
                if score in range(1, 6) and (has_completed or axis == "correctness"):
                    scores[axis][score - 1] += size
        totals.runs = sum(all_runs)
        totals.passed = totals.runs - totals.failed - totals.inconclusive
        runs.sql(_FOUND)
        trend = {"start": start, "step": step, "runs": all_runs, "failed": failed, "series": _series(runs, buckets)}
        return {"totals": totals, "scores": scores, "groups": _groups(store, runs, pool), "trend": trend}

    # Much of each query is on one core, so those that need not wait for another run beside it.
    with ThreadPoolExecutor(2) as pool:
        releases = pool.submit(_releases, store, scope)
        answer = store.read(scope, use, scores=True)
    answer["trend"] |= {"since": scope.since, "until": scope.until, "releases": releases.result()}
    return answer | {"caveat": store.caveat}


def _add(totals: Totals, status: str, is_unsafe: bool, has_crashed: bool, size: int) -> None:
    totals.failed += size * (status == "fail")
    totals.inconclusive += size * (status == "inconclusive")
    totals.unsafe += size * is_unsafe
    totals.crashed += size * has_crashed


def _groups(store: Store, runs: Selection, pool: Executor) -> list[Group]:
    """The examples are the latest runs whose content was kept, and then the latest others."""
    found = runs.sql(_GROUPS, {"levels": [*LEVELS]})
    keys = {key for *_, examples in found for key in examples}
    crashes = [examples[0] for check, *_, examples in found if check == RUN_ERROR][:_MAX_CRASHES]
    # With their times, most of the history need not be read.
    times: dict[int, datetime] = dict(runs.sql(f"SELECT key, time FROM notable WHERE {among(keys)}"))

    def kept(chosen: Iterable[int]) -> KeptRuns:
        return store.kept.since(seconds(min(times[key] for key in chosen)))

    crashed = pool.submit(kept(crashes).find_all, crashes) if crashes else None
    # A row has no message, so it comes from an example's content.
    verdicts = [*kept(keys).verdicts([*keys])] if keys else []
    messages: dict[tuple[object, ...], str] = {
        (key_of(verdict.trace_id), one.check, one.level, one.agent, one.tool): one.message
        for verdict in verdicts
        for one in reversed(verdict.findings)
    }
    for key, checked in crashed.result().items() if crashed else ():
        messages |= {
            (key, one.check, one.level, one.agent, one.tool): one.message for one in findings_of(Record(*checked))
        }
    ids = {key_of(verdict.trace_id): verdict.trace_id for verdict in verdicts}
    if not_kept := keys - ids.keys():
        places = ", ".join("?" * len(not_kept))
        lookup = f"SELECT key, trace_id FROM runs WHERE time IN ({places}) AND {among(not_kept)}"
        ids |= dict(runs.sql(lookup, [times[key] for key in not_kept]))
    return ranked_groups(
        Group(
            check,
            level,
            agent,
            tool,
            message=messages.get((examples[0], check, level, agent, tool), ""),
            meaning=meaning_of(check),
            runs=size,
            first=first,
            last=last,
            tenants=tenants,
            versions=sorted(filter(None, versions))[-_MAX_VERSIONS:],
            examples=[Example(ids[key]) for key in dict.fromkeys(examples)],
        )
        for check, level, agent, tool, size, first, last, tenants, versions, examples in found
    )


def _series(runs: Selection, buckets: dict[str, Any]) -> list[dict[str, Any]]:
    counts: dict[tuple[str, str], list[int]] = {}
    for check, level, bucket, size in runs.sql(_SERIES, buckets):
        counts.setdefault((check, level), [0] * (buckets["last"] + 1))[bucket] = size
    ranked = sorted(counts, key=lambda one: (LEVELS.index(one[1]), -sum(counts[one]), one[0]))
    return [{"check": check, "level": level, "runs": counts[check, level]} for check, level in ranked[:_MAX_SERIES]]


def _releases(store: Store, scope: Scope) -> list[dict[str, Any]]:
    """When each version first ran, of a service that had run before."""
    versions = store.read_as_stored(scope.since - LOOK_BACK, lambda runs: runs.sql(_VERSIONS))
    known, releases = set(), []
    for service, version, first in versions:
        if version and service in known and scope.service in (None, service) and scope.since <= first < scope.until:
            releases.append({"service": service, "version": version, "time": first})
        known.add(service)
    return releases[-_MAX_VERSIONS:]
