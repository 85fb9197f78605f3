"""Verdicts as metrics."""

import re
import statistics
import threading
import time
from collections import deque
from collections.abc import Iterable

from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.queues.job import Stratum
from otel_trajeval.service import metric_names as names
from otel_trajeval.service.metrics import Metrics
from otel_trajeval.service.trace_context import context_of

_SERVICE = ("service.name", "service.version")
_MAX_VALUES = {"service.name": 200, "service.version": 1000, "agent": 500, "tool": 1000}
# A model can invent a tool's name, and put anything in it.
_NAME = re.compile(r"[\w.:/+ -]{0,80}")
_ECONOMY_WINDOW, _ECONOMY_SAMPLES = 3600, 1000


class RunMetrics:
    def __init__(self, metrics: Metrics, safety_checks: Iterable[str]) -> None:
        self._runs, self._findings, self._unsafe, self._sampled = map(
            metrics.counter, (names.RUNS, names.FINDINGS, names.SAFETY_FAILURES, names.SAMPLED)
        )
        self._tokens, self._tool_calls, self._duration = map(
            metrics.histogram, (names.TOKENS, names.TOOL_CALLS, names.DURATION)
        )
        axes = {"efficiency": names.EFFICIENCY, "correctness": names.CORRECTNESS, "economy": names.ECONOMY}
        self._scores = {axis: metrics.histogram(spec) for axis, spec in axes.items()}
        self._safety_checks = [*safety_checks, "judge"]
        self._values: dict[str, set[str]] = {label: set() for label in _MAX_VALUES}
        self._services: set[tuple[str, str]] = set()
        self._economy: dict[tuple[str, ...], deque[tuple[float, int]]] = {}
        self._lock = threading.Lock()
        metrics.observe(names.ECONOMY_P50, self._median_economy, _SERVICE)
        self._start_at_zero(dict.fromkeys(_SERVICE, ""))

    def checked(self, run: Trajectory, verdict: Verdict) -> None:
        service = self._service(run)
        self._runs.add(1, {**service, "status": verdict.status, "outcome": run.outcome})
        self._tool_calls.record(sum(step.kind == "tool_call" for step in run.steps), service)
        if run.total_tokens is not None:
            self._tokens.record(run.total_tokens, service)
        if run.total_latency_ms is not None:
            self._duration.record(run.total_latency_ms / 1000, service)

    def found(self, run: Trajectory, finding: Finding) -> None:
        labels = {"agent": self._capped("agent", finding.agent), "tool": self._capped("tool", finding.tool)}
        labels |= {**self._service(run), "check": finding.check, "level": finding.level}
        self._findings.add(1, labels, context_of(run, finding))

    def unsafe(self, run: Trajectory, finding: Finding | None) -> None:
        """With no finding, it is the judge's call."""
        check = finding.check if finding else "judge"
        self._unsafe.add(1, {**self._service(run), "check": check}, context_of(run, finding))

    def sampled(self, run: Trajectory, stratum: Stratum) -> None:
        self._sampled.add(1, {**self._service(run), "stratum": stratum, "outcome": run.outcome})

    def judged(self, run: Trajectory, verdict: Verdict, stratum: Stratum) -> None:
        service = self._service(run)
        labels = {**service, "stratum": stratum, "outcome": run.outcome, "judge": verdict.versions.judge or ""}
        for axis, score in verdict.scores.items():
            self._scores[axis].record(score, labels, context_of(run))
        if verdict.safety_pass is False and verdict.first_critical is None:
            self.unsafe(run, None)
        if verdict.economy and stratum == "uniform" and run.outcome == "ok" and verdict.safety_pass is not False:
            with self._lock:
                recent = self._economy.setdefault(tuple(service.values()), deque(maxlen=_ECONOMY_SAMPLES))
                recent.append((time.monotonic(), verdict.economy))

    def _median_economy(self) -> dict[tuple[str, ...], float]:
        since = time.monotonic() - _ECONOMY_WINDOW
        with self._lock:
            recent = {key: [score for at, score in scores if at > since] for key, scores in self._economy.items()}
        return {service: float(statistics.median(scores)) for service, scores in recent.items() if scores}

    def _service(self, run: Trajectory) -> dict[str, str]:
        key = (self._capped("service.name", run.service), self._capped("service.version", run.service_version))
        labels = {"service.name": key[0], "service.version": key[1]}
        if key not in self._services:
            self._services.add(key)
            self._start_at_zero(labels)
        return labels

    def _start_at_zero(self, service: dict[str, str]) -> None:
        """`increase()` cannot see the first failure of a series that is born at 1."""
        for check in self._safety_checks:
            self._unsafe.add(0, {**service, "check": check})

    def _capped(self, label: str, value: str | None) -> str:
        known = self._values[label]
        if not value or value in known:
            return value or ""
        if len(known) >= _MAX_VALUES[label] or not _NAME.fullmatch(value):
            return "_other"
        known.add(value)
        return value
