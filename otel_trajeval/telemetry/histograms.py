"""Histograms that every run feeds. An SDK instrument would cost more for each record than the checks do."""

import time
from bisect import bisect_left
from collections.abc import Iterable

from opentelemetry.sdk.metrics.export import (
    AggregationTemporality,
    Histogram,
    HistogramDataPoint,
    Metric,
    MetricProducer,
    ScopeMetrics,
)
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from otel_trajeval import __version__
from otel_trajeval.otlp import OWN_SCOPE
from otel_trajeval.telemetry.metric_names import Spec


class Histograms(MetricProducer):
    """One thread records, and any may collect."""

    def __init__(self) -> None:
        self._started = time.time_ns()
        # The count in each bucket, then the sum, the least and the greatest.
        self._series: dict[tuple[str, tuple[str, ...]], list[float]] = {}
        self._specs: dict[str, Spec] = {}

    def record(self, spec: Spec, labels: tuple[str, ...], value: float) -> None:
        series = self._series.get((spec.name, labels))
        if series is None:
            self._specs[spec.name] = spec
            series = self._series[spec.name, labels] = [0] * (len(spec.buckets) + 1) + [0, value, value]
        series[bisect_left(spec.buckets, value)] += 1
        series[-3] += value
        if not series[-2] <= value <= series[-1]:
            series[-2:] = min(series[-2], value), max(series[-1], value)

    def produce(self, timeout_millis: float = 10_000) -> Iterable[ScopeMetrics]:
        points: dict[Spec, list[HistogramDataPoint]] = {}
        for (name, labels), series in self._series.copy().items():
            spec = self._specs[name]
            *counts, total, least, greatest = series
            buckets = list(map(int, counts))
            attributes = dict(zip(spec.labels, labels, strict=True))
            points.setdefault(spec, []).append(
                HistogramDataPoint(
                    attributes,
                    self._started,
                    time.time_ns(),
                    sum(buckets),
                    total,
                    buckets,
                    spec.buckets,
                    least,
                    greatest,
                )
            )
        metrics = [
            Metric(spec.name, spec.description, spec.unit, Histogram(found, AggregationTemporality.CUMULATIVE))
            for spec, found in points.items()
        ]
        # The OTLP encoder keeps only the last of two groups with one scope.
        scope = InstrumentationScope(f"{OWN_SCOPE}.histograms", __version__)
        return [ScopeMetrics(scope, metrics, "")] if metrics else []
