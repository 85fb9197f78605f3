"""A backtest on history. `before` is what the service found, and `after` comes from paths and the kept content."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from datetime import UTC, datetime
from functools import lru_cache
from math import inf

from msgspec import Struct

from otel_trajeval.backtest.differences import Differences
from otel_trajeval.backtest.names import AlteredNames
from otel_trajeval.backtest.rechecking import Rechecker
from otel_trajeval.backtest.tally import (
    ALTERED,
    RANKS,
    Backtest,
    Example,
    Levels,
    Tally,
    Unseen,
    is_found,
    levels_of,
    result_of,
)
from otel_trajeval.checks.runner import INCOMPLETE
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.history import Filter, History, Row, Selection
from otel_trajeval.history.paths import path_of
from otel_trajeval.model import Level, Trajectory
from otel_trajeval.recorded.runs import Progress

ContentOf = Callable[[str], Trajectory | None]

_DAY = 24 * 3600
_OVERLAP = 3600  # seconds for which a run can still be blamed by one that began after it
_MAX_WAITING = 20_000
# For each kept run, the tools that other turns of its conversation had called more often than the run itself shows.
_REPEATS = """
SELECT key, list(tool) FROM (
    SELECT key, tool, kept, len([name FOR name IN shown IF name = tool]) < count(*) OVER earlier AS is_hidden
    FROM (
        SELECT key, kept, service, conversation_id, time, [step.name FOR step IN earlier] AS shown,
            unnest(list_distinct(tools)) AS tool
        FROM runs WHERE conversation_id IN (SELECT conversation_id FROM runs WHERE kept)
    )
    WINDOW earlier AS (
        PARTITION BY service, conversation_id, tool ORDER BY time ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    )
) WHERE kept AND is_hidden GROUP BY key
"""


def backtest_history(
    history: History, where: Filter, content: ContentOf, old: Evaluator, new: Evaluator, progress: Progress | None
) -> Backtest:
    """Of `where`, it takes the times, the service and the version."""
    sections = new.policy.sections.values()
    limits = [limit for section in sections for limit in section.limits]
    across = frozenset([limit.name for limit in limits] + ["missing_approval"] * any(
        rule.approval for section in sections for rule in section.tool_rules
    ))  # fmt: skip
    # What an approval or a limit rests on may lie in an earlier run, of any version.
    reach = max([_DAY, *(limit.window for limit in limits)])
    wider = Filter(since=where.since and where.since - reach, until=where.until)

    def attempt(runs: Selection) -> Backtest:
        [(total,)] = runs.sql("SELECT count(*) FROM runs")
        with closing(Rechecker(old)) as control, closing(Rechecker(new)) as trial:
            replay = _Replay(control, trial, content, across, dict(runs.sql(_REPEATS)))
            for done, row in enumerate(runs.rows("ORDER BY time, key" if across else "")):
                replay.add(row, is_counted=not across or _is_within(row, where))
                if progress:
                    progress("runs", done, total)
            return replay.result()

    return history.read(wider if across else where, attempt)


def _is_within(row: Row, where: Filter) -> bool:
    is_named = where.service in (None, row.service) and where.service_version in (None, row.service_version)
    return is_named and row.time >= (where.since or 0)


class _Case(Struct):
    """One run, until no other can change what is said of it."""

    example: Example
    stratum: str
    stored: Levels
    reads: dict[str, str]  # each check that may say something else now, with what it reads
    dropped: Iterable[str]
    warnings: set[str]
    new: Levels
    # The old policy on the same evidence. Where it differs from what was stored, the evidence is not enough.
    control: Levels | None
    doubts: tuple[frozenset[str], frozenset[str]]  # from `AlteredNames`
    new_content: Levels | None = None
    control_content: Levels | None = None
    blind: frozenset[str] = frozenset()  # what these find can rest on the content of other runs

    def is_in_doubt(self, check: str, new: Level | Unseen | None) -> bool:
        return check in self.doubts[0] or (check in self.doubts[1] and new not in (None, "unseen"))

    def by_path(self, check: str) -> Level | Unseen | None:
        new, reads = self.new.get(check), self.reads[check]
        if reads == "content" or (reads == "some" and new == "unknown") or self._is_misled(check, new, self.control):
            return "unseen"
        return None if new == "unknown" and check in self.warnings else new

    def by_content(self, check: str) -> Level | Unseen | None:
        if self.new_content is None:
            return "unseen"
        new = self.new_content.get(check)
        if new == "unknown":
            return new if self.stored.get(check) == new else "undecided"
        is_open = new is None and check in self.blind
        return "undecided" if is_open or self._is_misled(check, new, self.control_content) else new

    def _is_misled(self, check: str, new: Level | None, control: Levels | None) -> bool:
        if control is None or (again := control.get(check)) == "unknown":
            return False
        stored = self.stored.get(check)
        return is_found(again) != is_found(stored) and is_found(new) != is_found(stored)


class _Replay:
    def __init__(
        self, old: Rechecker, new: Rechecker, content: ContentOf, across: frozenset[str], repeats: dict[int, list[str]]
    ) -> None:
        """`across` are the checks whose ledger needs every run, in the order of time. `repeats` is of `_REPEATS`."""
        self._old, self._new, self._content, self._across, self._repeats = old, new, content, across, repeats
        self._versions = old.evaluator.policy.version, new.evaluator.policy.version
        self._differences = lru_cache(None)(Differences)
        self._names = AlteredNames(new.evaluator)
        self._tallies: dict[str, Tally] = defaultdict(Tally)
        self._waiting: dict[str, _Case] = {}
        self._runs = self._under_others = 0
        self._first_needing = self._first_with_content = inf

    def add(self, row: Row, *, is_counted: bool) -> None:
        differences = self._differences(
            *(one.evaluator.checks.for_service(row.service) for one in (self._old, self._new))
        )
        steps = (*row.earlier, *row.path)
        has_failure, is_known = any(step.error for step in steps), row.policy_version == self._versions[0]
        across = self._across & differences.names
        if not is_counted or row.policy_version == self._versions[1]:
            changed: frozenset[str] = frozenset()
        elif is_known:
            changed = differences.changed(steps, has_failure=has_failure)
        else:
            changed = differences.names
            self._under_others += 1
        changed -= differences.need_a_task if row.task_id is None else set()
        reads = {check: differences.reads(check, has_failure=has_failure) for check in changed}
        stored = levels_of(row.findings)
        # A failed run keeps its content whether it was sampled or not, so such runs are estimated apart.
        has_failed = any(level in ("fail", "critical") for level in stored.values())
        on_path = across.union(check for check in changed if reads[check] != "content")
        case = _Case(
            Example(row.kept, row.time, row.trace_id),
            "failed" if has_failed else "sampled",
            stored,
            reads,
            stored.keys() - differences.names - {INCOMPLETE},
            self._new.warnings(row.service, on_path),
            {},
            {} if is_known else None,
            self._names.doubts(row) if changed else (frozenset(), frozenset()),
        )
        if changed and row.kept and (has_failed or row.sampled) and differences.old.policy.content == "on":
            self._add_content(case, row, changed)
        if on_path:
            path = path_of(row)
            case.new, late = self._new.path(path, on_path)
            self._blame(late, lambda other: other.new)
            if is_known or across:
                control, late = self._old.path(path, on_path & differences.old_names)
                case.control = control if is_known else None
                self._blame(late, lambda other: other.control)
        if is_counted:
            self._waiting[row.trace_id] = case
            self._settle(row.time - _OVERLAP if self._across else inf)

    def _add_content(self, case: _Case, row: Row, changed: frozenset[str]) -> None:
        if run := self._content(row.trace_id):
            run.before_redaction = sorted(case.stored)
            case.new_content = self._new.content(run, changed)
            case.control_content = None if case.control is None else self._old.content(run, changed)
            case.blind = self._across - {"missing_approval"}
            rules = map(self._new.evaluator.policy.rule_for(row.service), self._repeats.get(row.key, ()))
            if any(one.effect == "write" and not one.repeatable for rule in rules for one in rule.with_cases()):
                case.blind |= {"duplicate_effect"}

    def _blame(self, late: list[tuple[str, Levels]], side: Callable[[_Case], Levels | None]) -> None:
        for trace_id, found in late:
            if (other := self._waiting.get(trace_id)) and (levels := side(other)) is not None:
                levels.update({check: one for check, one in found.items() if RANKS[one] > RANKS[levels.get(check)]})

    def _settle(self, until: float) -> None:
        while self._waiting:
            case = next(iter(self._waiting.values()))
            if case.example.time > until and len(self._waiting) < _MAX_WAITING:
                return
            del self._waiting[case.example.trace_id]
            self._count(case)

    def _count(self, case: _Case) -> None:
        self._runs += 1
        for check, level in case.stored.items():
            self._tallies[check].before += is_found(level)
        for check in case.dropped:
            self._tallies[check].add(case.stored[check], None, case.example)
        for check in case.reads:
            if case.is_in_doubt(check, new := case.by_path(check)):
                self._tallies[check].add(case.stored.get(check), "undecided", case.example, ALTERED)
                continue
            if new != "unseen":
                self._tallies[check].add(case.stored.get(check), new, case.example)
                continue
            new = "undecided" if case.is_in_doubt(check, new := case.by_content(check)) else new
            self._tallies[check].add(case.stored.get(check), new, case.example, case.stratum)
            self._first_needing = min(self._first_needing, case.example.time)
            if case.new_content is not None:
                self._first_with_content = min(self._first_with_content, case.example.time)

    def result(self) -> Backtest:
        self._settle(inf)
        old, new, notes = self._old.evaluator.policy.file, self._new.evaluator.policy.file, []
        if (old.spans, old.attributes) != (new.spans, new.attributes):
            notes.append("History holds runs as they were read, so `spans` and `attributes` were not tried. Use files.")
        if self._under_others:
            notes.append(f"{self._under_others:,} runs were checked under a policy other than the configuration's.")
        if self._first_needing + _DAY < self._first_with_content < inf:
            since = f"{datetime.fromtimestamp(self._first_with_content, UTC):%Y-%m-%dT%H:%MZ}"
            notes.append(f"The sample begins at {since}. Estimates assume that earlier runs were like later ones.")
        return result_of(self._runs, self._tallies, notes)
