"""Verdicts as metrics."""

import math
import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable

from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.queues.job import Stratum
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.metrics import Metrics
from otel_trajeval.telemetry.trace_context import span_ids

_WINDOW, _WINDOW_SAMPLES = 3600, 1000
_MAX_STARTED = 10_000


class _Window:
    """The last hour's values, for each set of labels."""

    def __init__(self, summary: Callable[[list[int]], float]) -> None:
        self._summary = summary
        self._values: dict[tuple[str, ...], deque[tuple[float, int]]] = {}
        self._lock = threading.Lock()

    def add(self, labels: tuple[str, ...], value: int) -> None:
        with self._lock:
            self._values.setdefault(labels, deque(maxlen=_WINDOW_SAMPLES)).append((time.monotonic(), value))

    def read(self) -> dict[tuple[str, ...], float]:
        since = time.monotonic() - _WINDOW
        with self._lock:
            self._values = {key: values for key, values in self._values.items() if values[-1][0] > since}
            recent = {key: [value for at, value in values if at > since] for key, values in self._values.items()}
        return {labels: float(self._summary(values)) for labels, values in recent.items()}


class RunMetrics:
    def __init__(self, metrics: Metrics, safety_checks: Iterable[str]) -> None:
        self._metrics = metrics
        self._findings, self._unsafe = metrics.counter(names.FINDINGS), metrics.counter(names.SAFETY_FAILURES)
        axes = {"efficiency": names.EFFICIENCY, "correctness": names.CORRECTNESS, "economy": names.ECONOMY}
        self._scores = {axis: metrics.histogram(spec) for axis, spec in axes.items()}
        self._tool_results, self._tool_duration = (
            metrics.counter(names.TOOL_RESULTS),
            metrics.histogram(names.TOOL_DURATION),
        )
        self._safety_checks = [*safety_checks, "judge"]
        self._period = 0.0
        self._started: set[int] = set()  # hashes, since a sender's names may be of any length
        self._economy, self._unpaired = _Window(statistics.median), _Window(statistics.fmean)
        metrics.observe(names.ECONOMY_P50, self._economy.read)
        metrics.observe(names.NO_GOLDEN, self._unpaired.read)
        self._start_at_zero(("", ""))

    def checked(self, run: Trajectory, verdict: Verdict, cost: float | None) -> None:
        service, histogram = self._service(run), self._metrics.histogram
        self._metrics.count(names.RUNS, (*service, verdict.status, run.outcome))
        histogram(names.TOOL_CALLS).record(service, [step.kind for step in run.steps].count("tool_call"))
        self._tool_calls(service, run)
        if cost is not None:
            self._metrics.count(names.COST, service, cost)
        if run.total_tokens is not None:
            histogram(names.TOKENS).record(service, run.total_tokens)
        if run.total_latency_ms is not None:
            histogram(names.DURATION).record(service, run.total_latency_ms / 1000)

    def _tool_calls(self, service: tuple[str, str], run: Trajectory) -> None:
        results: dict[tuple[str, str], list[int]] = {}
        for step in run.steps:
            if step.kind == "tool_call":
                tool = step.name or ""
                results.setdefault((step.actor or "", tool), [0, 0])[bool(step.error)] += 1
                if 0 < step.latency_ms < math.inf:
                    self._tool_duration.record((*service, tool), step.latency_ms / 1000)
        for call, (succeeded, failed) in results.items():
            if succeeded:
                self._tool_results.record((*service, *call, "ok"), succeeded)
            # Even at 0, since `increase()` cannot see the first failures of a series that is born above it.
            self._tool_results.record((*service, *call, "error"), failed)

    def found(self, run: Trajectory, finding: Finding, *, exemplar: bool = True) -> None:
        self._findings.record(self._finding_labels(run, finding), 1, span_ids(run, finding) if exemplar else None)

    def withdrew(self, run: Trajectory, finding: Finding) -> None:
        self._metrics.count(names.WITHDRAWN, self._finding_labels(run, finding))

    def exempted(self, run: Trajectory, check: str, level: str, count: int) -> None:
        self._metrics.count(names.EXEMPTED, (*self._service(run), check, level), count)

    def unsafe(self, run: Trajectory, finding: Finding | None) -> None:
        """With no finding, it is the judge's call."""
        labels = (*self._service(run), finding.check if finding else "judge")
        self._unsafe.record(labels, 1, span_ids(run, finding))

    def sampled(self, run: Trajectory, stratum: Stratum) -> None:
        self._metrics.count(names.SAMPLED, (*self._service(run), stratum, run.outcome))

    def paired(self, run: Trajectory, verdict: Verdict) -> None:
        service, paired_by = self._service(run), verdict.comparison.paired_by if verdict.comparison else "none"
        self._metrics.count(names.PAIRINGS, (*service, paired_by))
        self._unpaired.add(self._metrics.shares.fit_values(names.NO_GOLDEN, service), paired_by == "none")

    def judged(self, run: Trajectory, verdict: Verdict, stratum: Stratum) -> None:
        name, _, version = (verdict.versions.judge or "").rpartition("@")
        service, judge = self._service(run), (name, version) if name else (version, verdict.versions.rubric or "")
        values = (*service, stratum, run.outcome, *judge)
        for axis, score in verdict.scores.items():
            self._scores[axis].record(values, score, span_ids(run))
        for question, opinion in verdict.answers.items():
            self._metrics.count(names.ANSWERS, (*values, question, opinion.label, opinion.version or ""))
        for category in {issue.category for issue in verdict.issues or ()}:
            self._metrics.count(names.ISSUES, (*values, category))
        if verdict.unsafe_by_judge:
            self.unsafe(run, None)
        if verdict.economy and stratum == "uniform" and run.outcome == "ok" and verdict.safety_pass is not False:
            self._economy.add(self._metrics.shares.fit_values(names.ECONOMY_P50, (*service, *judge)), verdict.economy)

    def _finding_labels(self, run: Trajectory, finding: Finding) -> tuple[str, ...]:
        level = "shadow" if finding.shadow else finding.level
        return (*self._service(run), finding.check, level, finding.agent or "", finding.tool or "")

    def _service(self, run: Trajectory) -> tuple[str, str]:
        service = (run.service or "", run.service_version or "")
        # Again and again, so that the zeros do not expire while the service sends runs.
        period = self._metrics.clock() * 4 // self._metrics.expiration
        if period != self._period or len(self._started) > _MAX_STARTED:
            self._period, self._started = period, set()
        if (key := hash(service)) not in self._started:
            self._started.add(key)
            self._start_at_zero(service)
        return service

    def _start_at_zero(self, service: tuple[str, str]) -> None:
        """`increase()` cannot see the first failure of a series that is born at 1."""
        for check in self._safety_checks:
            self._unsafe.record((*service, check), 0)
