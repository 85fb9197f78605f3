"""Samples from files and from history."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from otel_trajeval.changes.sample import MAX_RUNS, MAX_TURNS, Reservoir, Sample, observe
from otel_trajeval.changes.table import TURN_GAP
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import RowBuilder, Selection
from otel_trajeval.history.filters import timestamp
from otel_trajeval.model import Trajectory
from otel_trajeval.recorded.runs import Progress, check_all, load_runs

_SLOTS = 1 << 40
_SCOPE = "($any_scope OR (service IS NOT DISTINCT FROM $service AND environment IS NOT DISTINCT FROM $environment))"
_WITHIN = "(time >= $since AND time < $until AND ($any_version OR service_version IS NOT DISTINCT FROM $version))"
# An earlier turn of a chosen conversation comes too, whatever its version, to show what preceded the later ones.
_CHOOSE = f"""
CREATE OR REPLACE TEMP TABLE chosen AS
SELECT key, {_WITHIN} AS is_within FROM runs
WHERE {_SCOPE} AND time >= $lead_in AND time < $until
    AND hash(coalesce(conversation_id, trace_id)) % {_SLOTS} < $slots
WINDOW turns AS (PARTITION BY coalesce(conversation_id, trace_id))
QUALIFY bool_or(is_within) OVER turns
    AND row_number() OVER (PARTITION BY coalesce(conversation_id, trace_id), is_within ORDER BY time, key) <= $turns
"""


class Scope(Struct, frozen=True):
    service: str | None
    environment: str | None


class Slice(Struct, frozen=True):
    """The runs of a period, of one version or of all."""

    since: float = 0
    until: float = 1 << 35
    versions: tuple[str | None] | None = None  # a version of None is that of runs that name none
    scope: Scope | None = None


def from_files(
    path: Path,
    evaluator: Evaluator,
    service: str | None = None,
    progress: Progress | None = None,
    limit: int = MAX_RUNS,
) -> Sample:
    reservoir, builder, total = Reservoir(limit), RowBuilder(evaluator), 0

    def wanted(runs: Iterable[Trajectory]) -> Iterator[Trajectory]:
        nonlocal total
        for run in runs:
            if service is None or run.service == service:
                total += 1
                # What a run leaves in the ledger bears on the findings of others.
                if reservoir.wants(run.conversation_id or run.trace_id) or evaluator.may_use_ledger(run):
                    yield run

    renames: dict[str | None, Mapping[str, str]] = {}
    for run, verdict in check_all(wanted(load_runs([path], progress, evaluator)), evaluator):
        if run.service not in renames:
            renames[run.service] = evaluator.policy.renames(run.service)
        reservoir.add(run.conversation_id or run.trace_id, observe(builder.row(run, verdict), renames[run.service]))
    runs = reservoir.runs()
    versions = {run.version for run in runs}
    return Sample(runs, total, versions.pop() if len(versions) == 1 else None)


def from_history(runs: Selection, part: Slice, renames: Mapping[str, str], limit: int = MAX_RUNS) -> Sample:
    """About `limit` runs at most, in whole conversations. SQL chooses them, so memory does not grow with history."""
    version = part.versions[0] if part.versions else None
    until, lead_in = timestamp(part.until), timestamp(part.since - TURN_GAP)
    within = {"since": timestamp(part.since), "until": until, "any_version": not part.versions, "version": version}
    within |= {"any_scope": not part.scope, **asdict(part.scope or Scope(None, None))}
    ((total,),) = runs.sql(f"SELECT count(*) FROM runs WHERE {_SCOPE} AND {_WITHIN}", within)
    if not total:
        return Sample([], 0, version)
    size = {"slots": _SLOTS * min(limit, total) // total, "turns": MAX_TURNS if total > limit else total}
    runs.sql(_CHOOSE, {**within, **size, "lead_in": lead_in})
    context = {key for (key,) in runs.sql("SELECT key FROM chosen WHERE NOT is_within")}
    sample = Sample([], total, version)
    # Sorting packs the chosen rows together. Without it, the paths of their neighbours are turned into JSON too.
    chosen = "WHERE time >= ? AND time < ? AND key IN (SELECT key FROM chosen) ORDER BY key"
    for row in runs.rows(chosen, [lead_in, until]):
        sample.runs.append(observe(row, renames))
        sample.runs[-1].is_context = row.key in context
    sample.runs.sort(key=lambda run: run.trace_id)
    return sample
