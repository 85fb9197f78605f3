from typing import Literal

import grpc

from otel_trajeval.documents import Duration, Secret
from otel_trajeval.exporters.exporter import ExportFailed, PushSettings, Signal, rejected_in
from otel_trajeval.exporters.tls import ClientTls

_METHODS = {"traces": "trace.v1.TraceService", "metrics": "metrics.v1.MetricsService", "logs": "logs.v1.LogsService"}
_RETRYABLE = frozenset({"CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS"})


class OtlpGrpcSettings(PushSettings, frozen=True):
    endpoint: str
    tls: ClientTls = ClientTls()
    headers: dict[str, Secret] = {}
    compression: Literal["gzip", "none"] = "gzip"
    timeout: Duration = Duration(5)

    def build(self) -> "OtlpGrpcExporter":
        return OtlpGrpcExporter(self)


class OtlpGrpcExporter:
    def __init__(self, settings: OtlpGrpcSettings) -> None:
        self._settings = settings
        self._metadata = tuple((name.lower(), str(value)) for name, value in settings.headers.items())
        target = settings.endpoint.removeprefix("http://").removeprefix("https://").rstrip("/")
        compression = grpc.Compression.Gzip if settings.compression == "gzip" else None
        # gRPC's own backoff grows to two minutes, and would outlast ours.
        options = [("grpc.max_reconnect_backoff_ms", 2000)]
        if settings.endpoint.startswith("http://") or (settings.tls.insecure and "://" not in settings.endpoint):
            self._channel = grpc.aio.insecure_channel(target, options, compression)
        else:
            roots = settings.tls.ca_file.read_bytes() if settings.tls.ca_file else None
            self._channel = grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(roots), options, compression)

    async def send(self, signal: Signal, request: bytes) -> int:
        export: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(
            f"/opentelemetry.proto.collector.{_METHODS[signal]}/Export"
        )
        try:
            return rejected_in(signal, await export(request, timeout=self._settings.timeout, metadata=self._metadata))
        except grpc.aio.AioRpcError as error:
            code = error.code().name
            details = dict(iter(error.trailing_metadata() or ())).get("grpc-status-details-bin", b"")
            throttled = code == "RESOURCE_EXHAUSTED" and isinstance(details, bytes) and b"RetryInfo" in details
            raise ExportFailed(f"{code}: {error.details()}", retryable=code in _RETRYABLE or throttled) from None

    async def close(self) -> None:
        await self._channel.close()
