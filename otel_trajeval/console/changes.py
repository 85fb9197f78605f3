"""What changed: what the service noticed, and a comparison of two versions on request."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from otel_trajeval.changes.comparison import compare
from otel_trajeval.changes.sample import Sample
from otel_trajeval.changes.sources import Scope as ServiceScope
from otel_trajeval.changes.sources import Slice, from_history
from otel_trajeval.changes.state import STANDS_FOR, read_state
from otel_trajeval.changes.table import TURN_GAP
from otel_trajeval.console.scope import LOOK_BACK, Query, Scope
from otel_trajeval.console.store import Store
from otel_trajeval.history import Filter, Selection
from otel_trajeval.history.filters import timestamp

_COMPARED = 1000  # runs on each side
_READ = 15_000  # of a service's runs on each side, at most, to find those of one tenant among
_VERSIONS = """
SELECT service, service_version, epoch(min(time)), epoch(max(time)), count(*) FROM runs
WHERE time < $until AND ($service IS NULL OR service = $service) GROUP BY ALL ORDER BY 3
"""
_LATEST = """
SELECT epoch(min(time)), count(*) FROM (
    SELECT time FROM runs WHERE service IS NOT DISTINCT FROM $service AND service_version IS NOT DISTINCT FROM $version
        AND time >= $since AND time < $until AND ($tenant IS NULL OR tenant = $tenant)
    ORDER BY time DESC LIMIT $most
)
"""


def noticed(store: Store, query: Query) -> dict[str, Any]:
    """Those that stood at some time in the period, the latest first."""
    scope, now = Scope.of(query), time.time()
    notices = [
        {name: getattr(one, name) for name in ("service", "environment", "version", "change", "noticed", "reverted")}
        | {"previous": one.previous_version, "stands": one.stands(now)}
        for one in reversed(read_state(store.history.objects).notices)
        if scope.service in (None, one.service) and scope.version in (None, one.version)
        if one.noticed < scope.until and (one.reverted or one.noticed + STANDS_FOR) >= scope.since
    ]
    return {"notices": notices, "isWatching": store.settings.changes.enabled}


def comparison(store: Store, query: Query) -> dict[str, Any]:
    """A version beside the one before it. Of a service with one version, the two halves of its time in the period."""
    scope = Scope.of(query)
    plan = store.read_as_stored(scope.since - LOOK_BACK, lambda runs: _plan(runs, scope, query.get("before")))
    if plan is None:
        raise store.no_runs()
    service, versions, parts = plan
    renames = store.evaluator.policy.renames(service)

    def sample(part: Slice) -> Sample:
        where = Filter(since=part.since - TURN_GAP, until=part.until, service=service, tenant=scope.tenant)
        return store.history.read(where, lambda runs: from_history(runs, part, renames, 2 * _COMPARED))

    # A side is so few rows that DuckDB reads it on one core.
    with ThreadPoolExecutor(2) as pool:
        result = compare(*pool.map(sample, parts))
    sides = [{"since": part.since, "until": part.until} for part in parts]
    return {"service": service, "versions": versions, "periods": sides, "comparison": result}


def _plan(runs: Selection, scope: Scope, before: str | None) -> tuple[str | None, list[str], list[Slice]] | None:
    found = runs.sql(_VERSIONS, {"until": timestamp(scope.until), "service": scope.service})
    if not (fitting := [one for one in found if scope.version in (None, one[1]) and one[3] >= scope.since]):
        return None
    # The service with the latest release; or, if none has had one, the busiest.
    firsts = {one[0]: one for one in reversed(found)}
    released = [one for one in fitting if one is not firsts[one[0]]]
    later = released[-1] if released else max(fitting, key=lambda one: one[4])
    others = [one for one in found if one[0] == later[0] and one is not later]
    older = [one for one in others if one[1] == before and before] or [one for one in others if one[2] <= later[2]]
    if older:
        spans = [one[1:4] for one in (older[-1], later)]
    else:
        first = max(later[2], scope.since)
        middle = (first + later[3]) / 2
        spans = [(later[1], first, middle - 0.002), (later[1], middle, later[3])]

    def latest(version: str | None, first: float, last: float) -> Slice:
        since, until = first - 0.001, last + 0.001
        for tenant, most in [(None, _READ), (scope.tenant, _COMPARED)][scope.tenant is None :]:
            wanted = {"service": later[0], "version": version, "tenant": tenant, "most": most}
            # A busy service has enough runs in the last part of its time, so the rest need not be sorted.
            for start in (until - (until - since) / 8, since):
                ((earliest, size),) = runs.sql(_LATEST, wanted | {"since": timestamp(start), "until": timestamp(until)})
                if size == most:
                    break
            since = earliest or since
        return Slice(since, until, (version,), ServiceScope(None, None) if later[0] is None else None)

    return later[0], [one[1] for one in others if one[1]], [latest(*span) for span in spans]
