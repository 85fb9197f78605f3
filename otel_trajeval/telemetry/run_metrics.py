"""Verdicts as metrics."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable

from otel_trajeval.model import Trajectory, Verdict
from otel_trajeval.queues.job import Stratum
from otel_trajeval.telemetry import measurements
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.measurements import Measurement
from otel_trajeval.telemetry.metrics import Metrics
from otel_trajeval.telemetry.trace_context import span_ids

_WINDOW, _WINDOW_SAMPLES = 3600, 1000
_MAX_STARTED = 10_000
_MEASURED = (
    *(names.RUNS, names.FINDINGS, names.WITHDRAWN, names.EXEMPTED, names.SAFETY_FAILURES, names.SAMPLED),
    *(names.TOOL_CALLS, names.TOOL_RESULTS, names.TOOL_DURATION, names.COST, names.TOKENS, names.DURATION),
)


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
        self._measured = {spec.name: metrics.counter(spec) for spec in _MEASURED}
        axes = {"efficiency": names.EFFICIENCY, "correctness": names.CORRECTNESS, "economy": names.ECONOMY}
        self._scores = {axis: metrics.histogram(spec) for axis, spec in axes.items()}
        self._safety_checks = [*safety_checks, "judge"]
        self._period = 0.0
        self._started: set[int] = set()  # hashes, since a sender's names may be of any length
        self._economy, self._unpaired = _Window(statistics.median), _Window(statistics.fmean)
        metrics.observe(names.ECONOMY_P50, self._economy.read)
        metrics.observe(names.NO_GOLDEN, self._unpaired.read)
        self._start_at_zero(("", ""))

    def record(self, taken: Iterable[Measurement]) -> None:
        service: tuple[str, ...] = ()
        for name, labels, value, exemplar in taken:
            if labels[:2] != service:
                service = self._started_at_zero((labels[0], labels[1]))
            self._measured[name].record(labels, value, exemplar)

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
            self.record([measurements.unsafe(run, None)])
        if verdict.economy and stratum == "uniform" and run.outcome == "ok" and verdict.safety_pass is not False:
            self._economy.add(self._metrics.shares.fit_values(names.ECONOMY_P50, (*service, *judge)), verdict.economy)

    def _service(self, run: Trajectory) -> tuple[str, str]:
        return self._started_at_zero(measurements.service_labels(run))

    def _started_at_zero(self, service: tuple[str, str]) -> tuple[str, str]:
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
            self._metrics.count(names.SAFETY_FAILURES, (*service, check), 0)
