"""Counters, gauges and histograms, which any thread may use and which write themselves as OTLP.

They are not the SDK's. Its instruments cost more per record than the checks do, it gives an exemplar to only one
collection, and its older releases cannot limit the number of series.
"""

import math
import threading
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE, Exemplar, Metric

from otel_trajeval.telemetry.attributes import key_values
from otel_trajeval.telemetry.label_shares import MAX_SERIES, Key, LabelShares
from otel_trajeval.telemetry.metric_names import SERVICE, Spec
from otel_trajeval.telemetry.trace_context import SpanIds, id_fields

Labels = tuple[str, ...] | str
Readings = float | Mapping[Any, float]  # one value, or a value for each set of labels

# The safety alert compares a counter with its last sample of up to a day ago, however long ago it expired.
_REMEMBERED = 25 * 3600

_Key = Key | None  # None is the overflow series


class _Series(Struct):
    started: int
    counts: list[int]  # by bucket
    total: float = 0
    least: float = math.inf
    greatest: float = -math.inf
    # By bucket: a time, a value and a span. Each collection shows them, until a newer one arrives.
    exemplars: dict[int, tuple[int, float, SpanIds]] = {}
    exemplars_shown: bool = False
    is_used: bool = True  # since the last collection
    used_at: float = 0


class Instrument:
    """One metric. Its spec says which kind. One about services takes any label values, and fits them to `shares`."""

    def __init__(self, spec: Spec, shares: LabelShares) -> None:
        self.sources: list[Callable[[], Readings]] = []
        self._spec = spec
        self._shares = shares if spec.labels[:1] == SERVICE[:1] else None
        self._series: dict[_Key, _Series] = {}
        self._expired: dict[_Key, _Series] = {}  # counters, which go on from their totals if they are used again
        self._collected_at = time.time_ns()
        self._lock = threading.Lock()

    def record(self, labels: Labels, value: float, exemplar: SpanIds | None = None) -> None:
        """Adds to a counter, or puts a value in a histogram."""
        bucket = bisect_left(self._spec.buckets, value)
        with self._lock:
            key = self._fit(labels)
            if not value and key in self._expired:  # coming back with an old total would look like an increase
                return
            series = self._use(key)
            series.counts[bucket] += 1
            series.total += value
            if not series.least <= value <= series.greatest:
                series.least, series.greatest = min(series.least, value), max(series.greatest, value)
            if exemplar:
                earlier = {} if series.exemplars_shown else series.exemplars
                series.exemplars, series.exemplars_shown = earlier | {bucket: (time.time_ns(), value, exemplar)}, False

    def collect(self) -> Metric | None:
        """None while it has no value."""
        if not (current := self._current()):
            return None
        spec = self._spec
        metric = Metric(name=spec.name, description=spec.description, unit=spec.unit)
        for key, series in current.items():
            labels = {"otel.metric.overflow": True} if key is None else dict(zip(spec.labels, key, strict=True))
            point: dict[str, Any] = {
                "attributes": key_values(labels),
                "time_unix_nano": self._collected_at,
                "exemplars": [
                    Exemplar(time_unix_nano=at, **_number(value), **id_fields(span))
                    for _, (at, value, span) in sorted(series.exemplars.items())
                ],
            }
            if spec.kind == "gauge":
                metric.gauge.data_points.add(**point, **_number(series.total))
            elif spec.kind == "counter":
                metric.sum.aggregation_temporality, metric.sum.is_monotonic = AGGREGATION_TEMPORALITY_CUMULATIVE, True
                metric.sum.data_points.add(**point, **_number(series.total), start_time_unix_nano=series.started)
            else:
                metric.histogram.aggregation_temporality = AGGREGATION_TEMPORALITY_CUMULATIVE
                metric.histogram.data_points.add(
                    **point,
                    start_time_unix_nano=series.started,
                    count=sum(series.counts),
                    sum=series.total,
                    bucket_counts=series.counts,
                    explicit_bounds=spec.buckets,
                    min=series.least,
                    max=series.greatest,
                )
        return metric

    def expire(self, now: float, expiration: float) -> None:
        """Follows a collection. Drops the services' series that have been idle for `expiration`."""
        if self._shares is None:
            return
        with self._lock:
            for key, series in list(self._series.items()):
                if series.is_used:
                    series.is_used, series.used_at = False, now
                elif key and now - series.used_at >= expiration:
                    self._shares.remove(self._spec, key)
                    del self._series[key]
                    if self._spec.kind == "counter" and series.total:
                        self._expired[key] = replace(series, used_at=now, exemplars={})
            self._expired = {key: each for key, each in self._expired.items() if now - each.used_at < _REMEMBERED}

    def _current(self) -> dict[_Key, _Series]:
        """A copy of each series that was recorded and has not expired, or that a source reports now."""
        readings = list(self._readings())
        with self._lock:
            read = []
            for labels, value in readings:
                self._use(key := self._fit(labels), self._collected_at)
                read.append((key, value))
            shown = {key for key, _ in read}
            current = {}
            for key, series in self._series.items():
                if key in shown or any(series.counts):
                    current[key] = replace(series, counts=series.counts.copy())
                    series.exemplars_shown = True
            self._collected_at = time.time_ns()
        for key, value in read:
            current[key].total = value if self._spec.kind == "gauge" else current[key].total + value
        return current

    def _readings(self) -> Iterator[tuple[Labels, float]]:
        for source in self.sources:
            readings = source()
            for labels, value in dict(readings).items() if isinstance(readings, Mapping) else [((), readings)]:
                if math.isfinite(value):
                    yield labels, value

    def _fit(self, labels: Labels) -> _Key:
        key = (labels,) if isinstance(labels, str) else labels
        if key in self._series:
            return key
        if self._shares is None:
            return key if len(self._series) < MAX_SERIES else None
        key = self._shares.fit_values(self._spec, key)
        return key if key in self._series else self._shares.fit_series(self._spec, key)

    def _use(self, key: _Key, started: int | None = None) -> _Series:
        if (series := self._series.get(key)) is None:
            new = _Series(started or time.time_ns(), [0] * (len(self._spec.buckets) + 1))
            series = self._series[key] = self._expired.pop(key, new)
            if self._shares and key:
                self._shares.add(self._spec, key)
        series.is_used = True
        return series


def _number(value: float) -> dict[str, Any]:
    return {"as_int" if isinstance(value, int) else "as_double": value}
