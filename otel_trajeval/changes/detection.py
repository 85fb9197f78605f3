"""One look at every service: each new version against the one before, and the last hours against the days before."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_128_hexdigest

from otel_trajeval.changes.causes import follows_from
from otel_trajeval.changes.comparison import MIN_CLUSTERS, describe, grouped_shifts
from otel_trajeval.changes.features import AMOUNTS
from otel_trajeval.changes.rhythm import Sampler, is_news, value_in
from otel_trajeval.changes.sample import plain_name
from otel_trajeval.changes.shifts import Shift, matters, shift_in
from otel_trajeval.changes.sources import Scope
from otel_trajeval.changes.state import Notice, State
from otel_trajeval.changes.table import Table
from otel_trajeval.changes.timeline import DAY, HOUR, WEEK, Pair, Timeline

HORIZON = 10 * DAY  # of the runs that are read, and of the notices that are remembered
# A week has 2,016 looks at the default interval. More frequent ones share nearly all their runs, and add little.
_PERIOD_ALPHA = 2e-6
# A release's runs only accumulate, so all the looks at it amount to about a hundred separate ones.
_RELEASE_ALPHA = 1e-4
_BEFORE_RUNS, _AFTER_RUNS = 5000, 2000
_MAX_VERSIONS, _MAX_NOTICES = 4, 50  # of one service: the busiest that are running, and the newest
_MAX_FEATURES = 200


def look(state: State, timelines: Iterable[Timeline], sample: Sampler, now: float) -> State:
    by_scope: dict[Scope, list[Notice]] = {}
    for notice in state.notices:
        if notice.noticed > now - HORIZON:
            by_scope.setdefault(Scope(notice.service, notice.environment), []).append(replace(notice))
    done, compared = set(state.compared), list[str]()
    for timeline in timelines:
        notices = by_scope.setdefault(timeline.scope, [])
        service = _Service(timeline, notices, lru_cache(16)(sample), now)
        comparisons = {_digest(pair, *map(timeline.count, pair)): pair for pair in _comparisons(timeline)}
        compared += comparisons
        if due := [pair for digest, pair in comparisons.items() if digest not in done]:
            service.end_what_reverted()
            for pair in due:
                service.compare(pair)
    kept = [notice for notices in by_scope.values() for notice in notices[-_MAX_NOTICES:]]
    return State(looked=now, notices=sorted(kept, key=lambda notice: notice.noticed), compared=compared)


def _comparisons(timeline: Timeline) -> list[Pair]:
    """Periods come first, so that an outage on a version's first day is not put down to that version."""
    versions = timeline.running[:_MAX_VERSIONS]
    recent = map(timeline.recent, versions)
    periods = [Pair(replace(after, since=after.since - WEEK, until=after.since), after) for after in recent]
    return [*periods, *filter(None, map(timeline.release, versions))]


class _Service:
    def __init__(self, timeline: Timeline, notices: list[Notice], sample: Sampler, now: float) -> None:
        self._timeline, self._notices, self._sample, self._now = timeline, notices, sample, now

    def end_what_reverted(self) -> None:
        for notice in self._notices:
            if notice.reverted is None and self._has_reverted(notice):
                notice.reverted = self._timeline.newest

    def _has_reverted(self, notice: Notice) -> bool:
        """Whether the latest runs show the old behaviour. Too few runs show nothing."""
        timeline, version, feature = self._timeline, notice.version, notice.features[0]
        part = timeline.recent(version) if version in timeline.running else timeline.since_end_of(version)
        value, clusters = value_in(self._sample(part, _AFTER_RUNS), feature, notice.usual_gaps)
        before, difference = notice.change.before, notice.change.after - notice.change.before
        is_enough = clusters >= MIN_CLUSTERS if feature[0] in AMOUNTS else clusters * abs(difference) >= 10
        return value is not None and is_enough and (value - before) / difference < 1 / 3

    def compare(self, pair: Pair) -> None:
        if min(map(self._timeline.count, pair)) < MIN_CLUSTERS:
            return
        table = Table(self._sample(pair.before, _BEFORE_RUNS).runs, self._sample(pair.after, _AFTER_RUNS).runs)
        for group in grouped_shifts(table, _RELEASE_ALPHA if pair.is_release else _PERIOD_ALPHA):
            known = next((one for one in reversed(self._notices) if self._covers(one, table, group, pair)), None)
            if known is None:
                if is_news(table, group[0], pair, self._timeline, self._sample):
                    notice = self._notice(table, group, pair)
                    # A release's first day may be long past.
                    if not (pair.is_release and self._has_reverted(notice)):
                        self._notices.append(notice)
            elif known.stands(self._now):
                known.features = [*dict.fromkeys([*known.features, *(one.feature for one in group)])][:_MAX_FEATURES]
                if _goes_further(known, group[0]) and known.version == pair.version:
                    known.change = describe(table, group, _label(pair))

    def _notice(self, table: Table, group: list[Shift], pair: Pair) -> Notice:
        head, scope = group[0], self._timeline.scope
        return Notice(
            id=_digest(scope, head.feature, pair),
            service=scope.service,
            environment=scope.environment,
            version=pair.version,
            basis="version" if pair.is_release else "period",
            previous_version=pair.previous_version if pair.is_release else None,
            tool=head.tool and plain_name(head.tool),
            change=describe(table, group, _label(pair)),
            features=[shift.feature for shift in group[:_MAX_FEATURES]],
            usual_gaps=table.usual_gaps,
            noticed=self._now,
        )

    def _covers(self, notice: Notice, table: Table, group: list[Shift], pair: Pair) -> bool:
        """Whether the group is the notice's change again. More runs may have put another of its features first."""
        head = group[0]
        same = next((shift for shift in group if shift.feature == notice.features[0]), None)
        if same and (same.difference > 0) != (notice.change.after > notice.change.before):
            return same is head and not pair.is_release  # the end of an outage differs from the days that held it
        if notice.reverted is not None and pair.after.since > notice.reverted:
            return False
        if same and (same is head or head.feature in notice.features):
            return notice.stands(self._now) or notice.reverted is not None or not _goes_further(notice, same)
        if pair.version == notice.version and _is_effect(notice, table, head):
            return True
        # Other runs, or another release, can change the same things for a reason of their own.
        is_same_runs = pair.after.since <= notice.noticed and (
            pair.version == notice.version or notice.basis == "period"
        )
        is_alike = same is not None or head.feature in notice.features or (head.mix and notice.change.mix)
        return is_same_runs and is_alike


def _is_effect(notice: Notice, table: Table, shift: Shift) -> bool:
    """As an outage fades, one of its effects can stay significant for longer than the failures themselves."""
    cause = shift_in(table, notice.features[0]) if shift.feature in notice.features[1:] else None
    if cause is None or (cause.difference > 0) != (notice.change.after > notice.change.before):
        return False
    return follows_from(table, cause, shift)


def _goes_further(notice: Notice, shift: Shift) -> bool:
    was = notice.change.after
    is_beyond = (shift.after - was) * (was - notice.change.before) > 0
    return shift.feature == notice.features[0] and is_beyond and matters(shift.feature, was, shift.after)


def _label(pair: Pair) -> str:
    if pair.is_release:
        return pair.version or "runs that name no version"
    hours = round((pair.after.until - pair.after.since) / HOUR)
    text = f"the last {hours} hours" if hours > 1 else "the last hour"
    return f"{text} of {pair.version}" if pair.version else text


def _digest(*parts: object) -> str:
    return xxh3_128_hexdigest(msgspec.json.encode(parts))
