"""Tells a change from the rhythm of the day and the week, which `compare` alone would report."""

from collections.abc import Callable, Iterator

from otel_trajeval.changes.features import AMOUNTS, measure
from otel_trajeval.changes.mix import odds_ratio
from otel_trajeval.changes.sample import Sample
from otel_trajeval.changes.shifts import Shift, matters
from otel_trajeval.changes.sources import Slice
from otel_trajeval.changes.table import Table, codes
from otel_trajeval.changes.timeline import DAY, HOUR, Pair, Timeline

MIN_CLUSTERS = 20
_RUNS_A_DAY = 500
_DRIFT_ODDS, _DRIFT_RATIO = 10, 2  # how far the everyday drift of a mix of tasks can move a share, and an amount

Sampler = Callable[[Slice, int], Sample]


def is_news(table: Table, shift: Shift, pair: Pair, timeline: Timeline, sample: Sampler) -> bool:
    """Whether the same hours of earlier days were otherwise. What a mix could explain needs a whole week of them."""
    is_release = pair.is_release
    if is_release:
        left, covered = shift.remaining(table, codes(run.time // HOUR for run in table.runs))
        if left >= 0.7 and covered >= 0.5:
            return True  # the two versions differ within the same hours
    if _could_be_drift(shift, shift.before):
        return False
    low, high = sorted((shift.before, shift.after))
    if is_release:
        is_doubtful = shift.mix and shift.kind not in ("new_tool", "tool_gone")
    else:
        is_doubtful = shift.mix or (shift.family in AMOUNTS and high < 2 * low)
    # A rollback is news although an earlier version behaved so.
    versions = pair.before.versions if is_release and not is_doubtful else None
    days = _same_hours(table, shift, pair.after, versions, timeline, sample)
    week_ago = next(days)
    if is_doubtful:
        return week_ago is False and not any(days)
    known = [shows for shows in days if shows is not None]
    return not week_ago and 2 * sum(known) <= len(known)


def _could_be_drift(shift: Shift, earlier: float) -> bool:
    """A mix of tasks never stands still, so what it could explain is news only when it is drastic."""
    low, high = sorted((earlier, shift.after))
    if shift.family in AMOUNTS:
        return shift.mix and high < _DRIFT_RATIO * low
    return shift.mix and low > 0 and odds_ratio(low, high) < _DRIFT_ODDS


def _same_hours(
    table: Table, shift: Shift, after: Slice, versions: tuple[str | None] | None, timeline: Timeline, sample: Sampler
) -> Iterator[bool | None]:
    """For each of seven days, the earliest first: whether it showed the new behaviour, or None with too few runs."""
    since = max(after.since, after.until - DAY)
    for back in range(7 * DAY, 0, -DAY):
        part = Slice(since - back, min(after.until - back, after.since), versions, after.scope)
        value = None
        if timeline.count(part) >= MIN_CLUSTERS:
            value, clusters = value_in(sample(part, _RUNS_A_DAY), shift.feature, table.usual_gaps)
            value = value if clusters >= MIN_CLUSTERS else None
        if value is None:
            yield None
        else:
            is_far = (shift.after - value) / shift.difference > 0.5
            yield not (is_far and matters(shift.feature, value, shift.after)) or _could_be_drift(shift, value)


def value_in(sample: Sample, feature: tuple[str, ...], usual_gaps: list[str]) -> tuple[float | None, int]:
    """A feature's value in one sample, and the number of clusters behind it."""
    table = Table(sample.runs, [], usual_gaps)
    measured = measure(table, feature)
    return measured.mean(measured.applies), table.clusters_in(measured.applies)
