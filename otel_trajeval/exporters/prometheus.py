"""The scrape endpoint. OpenTelemetry's own Prometheus exporter drops exemplars, which lead from an alert to a trace."""

import asyncio
from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from aiohttp import web
from prometheus_client.core import Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.samples import Exemplar
from prometheus_client.utils import floatToGoString

from otel_trajeval.exporters.prometheus_settings import PrometheusSettings
from otel_trajeval.network import serve_http

_UNITS = {"s": "_seconds", "By": "_bytes"}


class PrometheusExporter:
    def __init__(self, settings: PrometheusSettings, snapshot: Callable[[], Any]) -> None:
        """`snapshot` returns an OTLP metrics export request."""
        self._settings = settings
        self._snapshot = snapshot
        self._bearer = settings.auth.build() if settings.auth else None
        self._runner: web.AppRunner | None = None

    async def start(self) -> str:
        application = web.Application()
        application.router.add_get("/metrics", self._scrape)
        self._runner, address = await serve_http(application, self._settings.endpoint, self._settings.tls)
        return f"Prometheus metrics on {address}"

    async def stop(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    async def _scrape(self, request: web.Request) -> web.Response:
        if self._bearer and (reason := self._bearer.refusal(request.headers.get(self._bearer.header))):
            return web.Response(status=401, text=reason, headers=self._bearer.challenge)
        accept = request.headers.get("Accept", "") if self._settings.enable_open_metrics else ""
        encode, content_type = choose_encoder(accept)
        return web.Response(body=await asyncio.to_thread(encode, self), headers={"Content-Type": content_type})

    def collect(self) -> Iterator[Metric]:
        for resource in self._snapshot().resource_metrics:
            info = Metric("target_info", "This trajeval process.", "gauge")
            info.add_sample("target_info", self._labels(resource.resource), 1)
            yield info
            for scope in resource.scope_metrics:
                yield from map(self._family, scope.metrics)

    def _labels(self, holder: Any) -> dict[str, str]:
        own = {pair.key.replace(".", "_"): _text(pair.value) for pair in holder.attributes}
        return {**self._settings.const_labels, **own}

    def _family(self, metric: Any) -> Metric:
        name = prometheus_name(metric.name, metric.unit)
        kind = metric.WhichOneof("data")
        family = Metric(name, metric.description, "counter" if kind == "sum" else kind)
        for point in getattr(metric, kind).data_points:
            labels = self._labels(point)
            exemplars = [_exemplar(exemplar) for exemplar in point.exemplars]
            if kind == "sum":
                family.add_sample(f"{name}_total", labels, _number(point), exemplar=next(iter(exemplars), None))
            elif kind == "gauge":
                family.add_sample(name, labels, _number(point))
            else:
                bounds = [*point.explicit_bounds, float("inf")]
                by_bucket = {bisect_left(bounds, exemplar.value): exemplar for exemplar in exemplars}
                for bucket, count in enumerate(accumulate(point.bucket_counts)):
                    bound = {"le": floatToGoString(bounds[bucket])}  # type: ignore[no-untyped-call]
                    family.add_sample(f"{name}_bucket", labels | bound, count, exemplar=by_bucket.get(bucket))
                family.add_sample(f"{name}_count", labels, point.count)
                family.add_sample(f"{name}_sum", labels, point.sum)
        return family


def prometheus_name(name: str, unit: str) -> str:
    """Without a counter's `_total`."""
    return name.replace(".", "_") + _UNITS.get(unit, "")


def _text(value: Any) -> str:
    return value.string_value or (str(getattr(value, kind)).lower() if (kind := value.WhichOneof("value")) else "")


def _number(point: Any) -> float:
    return float(point.as_double or point.as_int)


def _exemplar(exemplar: Any) -> Exemplar:
    labels = {"trace_id": exemplar.trace_id.hex(), "span_id": exemplar.span_id.hex()}
    return Exemplar(labels, _number(exemplar), exemplar.time_unix_nano / 1e9)
