"""Reads runs as the service would, and sums up each service and instrumentation."""

import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import yaml
from msgspec import Struct

from otel_trajeval.checks.catalogue import all_checks
from otel_trajeval.checks.check import CONTENT, Check
from otel_trajeval.checks.runner import CheckRunner
from otel_trajeval.dialects import Reading
from otel_trajeval.doctor.facts import FACTS
from otel_trajeval.doctor.instrumentations import recognise, remedy_for
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import InputError, Trajectory, Verdict
from otel_trajeval.recorded.runs import Progress, check_runs

_KINDS = "gen_ai.operation.name, openinference.span.kind or traceloop.span.kind"

Source = tuple[str, str]  # a scope, and the dialect of its spans


class Shown(Struct):
    runs: int = 0
    of: int = 0  # the runs that had occasion to show it
    remedy: str | None = None  # when it is missing, and should not be


class Readiness(Struct):
    state: Literal["ready", "partial", "blind", "undeclared", "off"]
    lacks: list[str] = []  # facts
    declare: str | None = None
    unknown_runs: int = 0


class Diagnosis(Struct, kw_only=True):
    format: Literal[1] = 1
    service: str | None
    dialects: list[str]
    instrumentations: list[str]
    scopes: list[str]
    runs: int
    inconclusive: int
    facts: dict[str, Shown]
    checks: dict[str, Readiness]
    spans: list[dict[str, Any]] = []  # proposed entries for the policy's section of that name


class _Observer(Evaluator):
    """Notes what wrote each trace, which its trajectory does not say."""

    sources: dict[str, set[Source]]
    other_scopes: Counter[str]
    proposals: dict[str | None, dict[str, dict[str, Any]]]  # by service, and by what each matches

    def read(self, trace_id: bytes, fragments: Iterable[bytes], **options: Any) -> Reading:
        reading = super().read(trace_id, fragments, **options)
        self.sources[trace_id.hex()] = reading.sources()
        if reading.run is None:
            self.other_scopes.update({scope or "no scope": count for scope, count in reading.scopes().items()})
        for entry in reading.proposals():
            entries = self.proposals.setdefault(reading.run.service if reading.run else None, {})
            # A span that failed has no result, so another of its kind may show more keys.
            entries[str(entry["when"])] = entry | entries.get(str(entry["when"]), {})
        return reading


class _Group:
    def __init__(self) -> None:
        self.sources: set[Source] = set()
        self.statuses: Counter[str] = Counter()
        self.unknown: Counter[str] = Counter()
        self.facts = {name: Shown() for name in FACTS}

    def add(self, run: Trajectory, verdict: Verdict, sources: set[Source]) -> None:
        self.sources |= sources
        self.statuses[verdict.status] += 1
        self.unknown.update({finding.check for finding in verdict.findings if finding.level == "unknown"})
        for name, shown in self.facts.items():
            if (is_shown := FACTS[name].is_shown(run)) is not None:
                shown.of += 1
                shown.runs += is_shown

    def lacks(self, fact: str) -> bool:
        shown = self.facts[fact]
        return shown.runs < shown.of or not (shown.runs or FACTS[fact].is_expected)


def diagnose(
    paths: Iterable[Path], policy: Path | None, goldens: Path | None, progress: Progress | None = None
) -> list[Diagnosis]:
    observer = _Observer.load(policy, goldens)
    observer.sources, observer.other_scopes, observer.proposals = {}, Counter(), {}
    groups: dict[tuple[str | None, frozenset[str]], _Group] = {}
    try:
        for run, verdict in check_runs(paths, observer, progress):
            sources = observer.sources.pop(run.trace_id, set())
            makers = frozenset(known.name if (known := recognise(*each)) else each[1] for each in sources)
            groups.setdefault((run.service, makers), _Group()).add(run, verdict, sources)
    except InputError as error:
        if groups or not observer.other_scopes:
            raise
        scopes = ", ".join(scope for scope, _ in observer.other_scopes.most_common(8))
        advice = f"the spans come from {scopes}. Switch on your framework's instrumentation, so that some have {_KINDS}"
        if entries := [entry for each in observer.proposals.values() for entry in each.values()]:
            advice += f". Or check this guess, and add it to the policy: spans: [{', '.join(map(as_yaml, entries))}]"
        raise InputError(*error.problems, advice) from None
    return [_sum_up(service, group, observer) for (service, _), group in groups.items()]


def as_yaml(entry: dict[str, Any]) -> str:
    return yaml.safe_dump(entry, default_flow_style=True, sort_keys=False, width=math.inf).strip()


def _sum_up(service: str | None, group: _Group, evaluator: _Observer) -> Diagnosis:
    runner = evaluator.checks.for_service(service)
    checks = all_checks() | {check.name: check for check, _ in runner.checks}
    has_goldens = bool(evaluator.goldens.goldens)
    readiness = {name: _readiness(check, runner, group, has_goldens) for name, check in checks.items()}
    known = list(filter(None, (recognise(*source) for source in sorted(group.sources))))
    wanted = {name for name, fact in FACTS.items() if fact.is_expected}
    wanted |= {fact for each in readiness.values() if each.state in ("partial", "blind") for fact in each.lacks}
    if runner.policy.content == "off":
        wanted -= set(CONTENT)
    if group.lacks("messages"):
        wanted.discard("schemas")  # they come with the content
    for name in filter(group.lacks, wanted):
        group.facts[name].remedy = remedy_for(name, known)
    return Diagnosis(
        service=service,
        dialects=sorted({dialect for _, dialect in group.sources}),
        instrumentations=sorted({each.name for each in known}),
        scopes=sorted({scope for scope, _ in group.sources if scope}),
        runs=group.statuses.total(),
        inconclusive=group.statuses["inconclusive"],
        facts=group.facts,
        checks=readiness,
        spans=list(evaluator.proposals.get(service, {}).values()),
    )


def _readiness(check: Check, runner: CheckRunner, group: _Group, has_goldens: bool) -> Readiness:
    needs, helped_by = check.needs_under(runner.policy)
    vital: list[str] = list(filter(group.lacks, needs))
    lacks = [*vital, *filter(group.lacks, helped_by)]
    if check.applies and not check.applies(runner.policy):
        return Readiness("undeclared", lacks, check.declaration)
    if all(check.name != active.name for active, _ in runner.checks):
        return Readiness("off")
    if check.needs_goldens and not has_goldens:
        return Readiness("undeclared", lacks, "goldens")
    unknown = group.unknown[check.name]
    if any(group.facts[fact].runs == 0 for fact in vital):
        return Readiness("blind", lacks, unknown_runs=unknown)
    if unknown:
        lacks += filter(group.lacks, ("whole", "tool_calls"))
    return Readiness("partial" if lacks or unknown else "ready", lacks, unknown_runs=unknown)
