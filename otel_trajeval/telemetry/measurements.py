"""What the metrics count of a checked run. It is worked out beside the run, and is small enough to send elsewhere."""

import math
from typing import Any, Final

from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.queues.job import Stratum
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.trace_context import SpanIds, span_ids

# A metric's name, its labels from the service on, a value, and an exemplar.
Measurement = tuple[str, tuple[str, ...], Any, SpanIds | None]

_RUNS: Final = names.RUNS.name
_TOOL_RESULTS: Final = names.TOOL_RESULTS.name
_TOOL_DURATION: Final = names.TOOL_DURATION.name


def service_labels(run: Trajectory) -> tuple[str, str]:
    return run.service or "", run.service_version or ""


def checked(run: Trajectory, verdict: Verdict, cost: float | None) -> list[Measurement]:
    service, version = service_labels(run)
    taken: list[Measurement] = [(_RUNS, (service, version, verdict.status, run.outcome), 1, None)]
    results: dict[tuple[str, str], list[int]] = {}
    calls = 0
    for step in run.steps:
        if step.kind == "tool_call":
            tool, calls = step.name or "", calls + 1
            results.setdefault((step.actor or "", tool), [0, 0])[bool(step.error)] += 1
            if 0 < step.latency_ms < math.inf:
                taken.append((_TOOL_DURATION, (service, version, tool), step.latency_ms / 1000, None))
    for (agent, tool), counts in results.items():
        if counts[0]:
            taken.append((_TOOL_RESULTS, (service, version, agent, tool, "ok"), counts[0], None))
        # Even at 0, since `increase()` cannot see the first failures of a series that is born above it.
        taken.append((_TOOL_RESULTS, (service, version, agent, tool, "error"), counts[1], None))
    seconds = None if run.total_latency_ms is None else run.total_latency_ms / 1000
    totals: list[tuple[names.Spec, Any]] = [
        (names.TOOL_CALLS, calls),
        (names.COST, cost),
        (names.TOKENS, run.total_tokens),
        (names.DURATION, seconds),
    ]
    for spec, value in totals:
        if value is not None:
            taken.append((spec.name, (service, version), value, None))
    return taken


def found(run: Trajectory, finding: Finding, *, exemplar: bool = True) -> Measurement:
    return names.FINDINGS.name, _finding_labels(run, finding), 1, span_ids(run, finding) if exemplar else None


def withdrawn(run: Trajectory, finding: Finding) -> Measurement:
    return names.WITHDRAWN.name, _finding_labels(run, finding), 1, None


def exempted(run: Trajectory, check: str, level: str, count: int) -> Measurement:
    return names.EXEMPTED.name, (*service_labels(run), check, level), count, None


def unsafe(run: Trajectory, finding: Finding | None) -> Measurement:
    """With no finding, it is the judge's call."""
    labels = (*service_labels(run), finding.check if finding else "judge")
    return names.SAFETY_FAILURES.name, labels, 1, span_ids(run, finding)


def sampled(run: Trajectory, stratum: Stratum) -> Measurement:
    return names.SAMPLED.name, (*service_labels(run), stratum, run.outcome), 1, None


def _finding_labels(run: Trajectory, finding: Finding) -> tuple[str, ...]:
    level = "shadow" if finding.shadow else finding.level
    return (*service_labels(run), finding.check, level, finding.agent or "", finding.tool or "")
