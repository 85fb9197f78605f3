import re
from contextlib import suppress

import grpc
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2

from otel_trajeval.documents import Duration
from otel_trajeval.exporters.exporter import ExportFailed, Fault, Signal, rejected_in
from otel_trajeval.exporters.otlp import OtlpClientSettings
from otel_trajeval.network.proxies import proxy_for

_METHODS = {"traces": "trace.v1.TraceService", "metrics": "metrics.v1.MetricsService", "logs": "logs.v1.LogsService"}
_RETRYABLE = frozenset({"CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS"})
_HTTP_413 = re.compile(r"status:? 413\b")  # how gRPC reports the refusal of a proxy in front of the backend


class OtlpGrpcSettings(OtlpClientSettings, frozen=True):
    endpoint: str
    timeout: Duration = Duration(5)

    def __post_init__(self) -> None:
        if "@" in self.endpoint:
            raise ValueError("endpoint cannot hold a user or a password; use `auth` or `headers`")
        self.tls.ensure_grpc_can_honour()
        super().__post_init__()

    @property
    def target(self) -> str:
        return self.endpoint.removeprefix("http://").removeprefix("https://").rstrip("/")

    @property
    def address(self) -> str:
        """The target as `host:port`."""
        address = self.target.rpartition("/")[2]
        return address if address.rpartition(":")[2].isdecimal() else f"{address}:443"

    @property
    def plain_text_hosts(self) -> list[str]:
        is_plain = self.endpoint.startswith("http://") or (self.tls.insecure and self.endpoint[:8] != "https://")
        return [self.address.rsplit(":", 1)[0].strip("[]")] if is_plain else []

    def build(self) -> "OtlpGrpcExporter":
        return OtlpGrpcExporter(self)


class OtlpGrpcExporter:
    def __init__(self, settings: OtlpGrpcSettings) -> None:
        self._settings = settings
        self._headers = {name.lower(): str(value) for name, value in settings.headers.items()}
        self._bearer = settings.auth.build() if settings.auth else None
        self._rotating = None if settings.plain_text_hosts else settings.tls.build()
        is_local = settings.target.startswith(("unix:", "unix-abstract:"))
        self._proxy = None if is_local else proxy_for(settings.address, "grpc", "https", "http")
        self._connect()

    def _connect(self) -> None:
        settings = self._settings
        compression = grpc.Compression.Gzip if settings.compression == "gzip" else None
        # gRPC's own backoff grows to two minutes, and would outlast ours.
        options: list[tuple[str, int | str]] = [("grpc.max_reconnect_backoff_ms", 2000)]
        options.append(("grpc.http_proxy", self._proxy) if self._proxy else ("grpc.enable_http_proxy", 0))
        keys = self._keys = self._rotating.current() if self._rotating else None
        if keys is None:
            self._channel = grpc.aio.insecure_channel(settings.target, options, compression)
            return
        if settings.tls.server_name_override:
            options.append(("grpc.ssl_target_name_override", settings.tls.server_name_override))
        credentials = grpc.ssl_channel_credentials(keys.authorities, keys.key, keys.certificate)
        self._channel = grpc.aio.secure_channel(settings.target, credentials, options, compression)

    async def send(self, signal: Signal, request: bytes) -> int:
        if self._rotating and self._rotating.current() is not self._keys:
            replaced = self._channel
            self._connect()
            await replaced.close(grace=self._settings.timeout)
        metadata = tuple((self._headers | (self._bearer.credentials if self._bearer else {})).items())
        export: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self._channel.unary_unary(
            f"/opentelemetry.proto.collector.{_METHODS[signal]}/Export"
        )
        try:
            return rejected_in(signal, await export(request, timeout=self._settings.timeout, metadata=metadata))
        except grpc.aio.AioRpcError as error:
            raise _failure(error) from None

    async def close(self) -> None:
        await self._channel.close()


def _failure(error: grpc.aio.AioRpcError) -> ExportFailed:
    code, delay = error.code().name, _retry_delay(error)
    message = f"{code}: {error.details()}"
    if code in _RETRYABLE or (code == "RESOURCE_EXHAUSTED" and delay is not None):
        return ExportFailed(message, retryable=True, retry_after=delay or 0)
    fault: Fault | None = "content" if code == "INVALID_ARGUMENT" else None
    if code == "RESOURCE_EXHAUSTED" or _HTTP_413.search(message):
        fault = "size"
    return ExportFailed(message, retryable=False, fault=fault)


def _retry_delay(error: grpc.aio.AioRpcError) -> float | None:
    """Seconds, from `RetryInfo` among the status's details or in a trailer of its own."""
    infos = []
    for name, value in error.trailing_metadata() or ():
        with suppress(DecodeError):
            if name == "google.rpc.retryinfo-bin":
                infos.append(error_details_pb2.RetryInfo.FromString(value))
            elif name == "grpc-status-details-bin":
                details = status_pb2.Status.FromString(value).details
                found = [detail.value for detail in details if detail.Is(error_details_pb2.RetryInfo.DESCRIPTOR)]
                infos += map(error_details_pb2.RetryInfo.FromString, found)
    return max((info.retry_delay.seconds + info.retry_delay.nanos / 1e9 for info in infos), default=None)
