"""A process's metrics, and one snapshot of them for every exporter."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric
from opentelemetry.sdk.resources import Resource

from otel_trajeval import __version__
from otel_trajeval.otlp import OWN_SCOPE
from otel_trajeval.policy.loading import PolicySet
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.attributes import key_values
from otel_trajeval.telemetry.instruments import Instrument, Labels, Readings
from otel_trajeval.telemetry.label_shares import LabelShares
from otel_trajeval.telemetry.metric_names import Spec

log = logging.getLogger(__name__)

# Backends can make the scope a label, so moving a metric to another scope would start new series.
_SCOPES = dict.fromkeys((names.TOOL_CALLS, names.TOKENS, names.DURATION), f"{OWN_SCOPE}.histograms")


def own_resource() -> Resource:
    instance = f"{socket.gethostname()}-{os.getpid()}-{os.urandom(3).hex()}"
    return Resource.create(
        {"service.name": "trajeval", "service.version": __version__, "service.instance.id": instance}
    )


class Metrics:
    def __init__(
        self,
        resource: Resource,
        policy: Callable[[], PolicySet] | None = None,
        expiration: float = 86_400,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """`policy` gives the one in force, whose names are always label values."""
        self.shares, self.expiration, self.clock = LabelShares(policy), expiration, clock
        self._resource = resource
        self._instruments: dict[Spec, Instrument] = {}
        self._lock = threading.Lock()

    def counter(self, spec: Spec) -> Instrument:
        return self._instrument(spec)

    def histogram(self, spec: Spec) -> Instrument:
        return self._instrument(spec)

    def count(self, spec: Spec, labels: Labels = (), amount: float = 1) -> None:
        self._instrument(spec).record(labels, amount)

    def observe(self, spec: Spec, read: Callable[[], Readings]) -> None:
        """`read` is called at each collection, from any thread. Several sources may share a metric."""
        self._instrument(spec).sources.append(read)

    def snapshot(self) -> ExportMetricsServiceRequest:
        scopes: dict[str, list[Metric]] = {}
        with self._lock:
            for spec, instrument in self._instruments.copy().items():
                try:
                    if metric := instrument.collect():
                        scopes.setdefault(_SCOPES.get(spec, OWN_SCOPE), []).append(metric)
                    instrument.expire(self.clock(), self.expiration)
                except Exception:  # one broken source must not hide the metrics that page
                    log.exception("could not collect %s", spec.name)
        request = ExportMetricsServiceRequest()
        resource = request.resource_metrics.add(
            resource={"attributes": key_values(self._resource.attributes)}, schema_url=self._resource.schema_url
        )
        for scope, metrics in scopes.items():
            resource.scope_metrics.add(scope={"name": scope, "version": __version__}, metrics=metrics)
        return request

    def _instrument(self, spec: Spec) -> Instrument:
        return self._instruments.get(spec) or self._instruments.setdefault(spec, Instrument(spec, self.shares))
