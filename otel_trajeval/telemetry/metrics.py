"""The metrics SDK, and one snapshot of it for every exporter."""

import os
import socket
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.metrics import CallbackOptions, Histogram, Observation
from opentelemetry.metrics import Counter as SdkCounter
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.sdk import metrics as sdk
from opentelemetry.sdk.metrics import MeterProvider, TraceBasedExemplarFilter
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.resources import Resource

from otel_trajeval import __version__
from otel_trajeval.otlp import OWN_SCOPE
from otel_trajeval.telemetry.histograms import Histograms
from otel_trajeval.telemetry.metric_names import Spec

Labels = tuple[str, ...] | str
Readings = float | Mapping[Any, float]  # one value, or a value for each set of labels

_MAX_SERIES = 20_000


def own_resource() -> Resource:
    # These metrics and events are the product, so the switch that silences a process's own telemetry does not apply.
    os.environ.pop("OTEL_SDK_DISABLED", None)
    instance = f"{socket.gethostname()}-{os.getpid()}-{os.urandom(3).hex()}"
    return Resource.create(
        {"service.name": "trajeval", "service.version": __version__, "service.instance.id": instance}
    )


class Metrics:
    def __init__(self, resource: Resource) -> None:
        self.histograms = Histograms()
        self._reader = InMemoryMetricReader(
            cardinality_limits=dict.fromkeys((sdk.Counter, sdk.ObservableCounter, sdk.Histogram), _MAX_SERIES),
            metric_producers=[self.histograms],
        )
        provider = MeterProvider([self._reader], resource, TraceBasedExemplarFilter(), shutdown_on_exit=False)
        self._meter = provider.get_meter(OWN_SCOPE, __version__)
        self._tallies: dict[str, defaultdict[Labels, float]] = {}
        self._before_snapshot: list[Callable[[], None]] = []
        self._sources: dict[Spec, list[Callable[[], Readings]]] = {}
        self._exemplars: dict[tuple[str, bytes], list[Any]] = {}
        self._lock = threading.Lock()
        self._counting = threading.Lock()

    def counter(self, spec: Spec) -> SdkCounter:
        return self._meter.create_counter(spec.name, spec.unit, spec.description)

    def histogram(self, spec: Spec) -> Histogram:
        return self._meter.create_histogram(
            spec.name, spec.unit, spec.description, explicit_bucket_boundaries_advisory=spec.buckets
        )

    def count(self, spec: Spec, labels: Labels = (), amount: float = 1) -> None:
        """For counters with no exemplars: far cheaper than an SDK call."""
        with self._counting:
            if (tally := self._tallies.get(spec.name)) is None:
                tally = self._tallies[spec.name] = defaultdict(int)
                self.observe(spec, lambda: tally)
            tally[labels] += amount

    def before_snapshot(self, flush: Callable[[], None]) -> None:
        self._before_snapshot.append(flush)

    def observe(self, spec: Spec, read: Callable[[], Readings]) -> None:
        """`read` is called at each collection, from any thread. Several sources may share a metric."""
        sources = self._sources.setdefault(spec, [])
        sources.append(read)
        if len(sources) > 1:
            return

        def observations(_: CallbackOptions) -> Iterable[Observation]:
            for source in sources:
                readings = source()
                for labels, value in dict(readings).items() if isinstance(readings, Mapping) else [((), readings)]:
                    values = (labels,) if isinstance(labels, str) else labels
                    yield Observation(value, dict(zip(spec.labels, values, strict=True)))

        if spec.kind == "counter":
            self._meter.create_observable_counter(spec.name, [observations], spec.unit, spec.description)
        else:
            self._meter.create_observable_gauge(spec.name, [observations], spec.unit, spec.description)

    def snapshot(self) -> ExportMetricsServiceRequest:
        with self._lock:
            for flush in self._before_snapshot:
                flush()
            data = self._reader.get_metrics_data()
            request = encode_metrics(data) if data else ExportMetricsServiceRequest()
            for resource in request.resource_metrics:
                for scope in resource.scope_metrics:
                    for metric in scope.metrics:
                        self._carry_exemplars(metric)
            return request

    def _carry_exemplars(self, metric: Any) -> None:
        """The SDK hands an exemplar to one collection only, and every scraper should see the latest."""
        for point in getattr(metric, metric.WhichOneof("data")).data_points:
            series = (metric.name, b"".join(pair.SerializeToString() for pair in point.attributes))
            if point.exemplars:
                self._exemplars[series] = [exemplar.SerializeToString() for exemplar in point.exemplars]
            else:
                for exemplar in self._exemplars.get(series, ()):
                    point.exemplars.add().ParseFromString(exemplar)
