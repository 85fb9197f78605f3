import grpc

from otel_trajeval.documents import Duration
from otel_trajeval.exporters.exporter import ExportFailed, Signal, rejected_in
from otel_trajeval.exporters.otlp import OtlpClientSettings

_METHODS = {"traces": "trace.v1.TraceService", "metrics": "metrics.v1.MetricsService", "logs": "logs.v1.LogsService"}
_RETRYABLE = frozenset({"CANCELLED", "DEADLINE_EXCEEDED", "ABORTED", "OUT_OF_RANGE", "UNAVAILABLE", "DATA_LOSS"})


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
    def plain_text_hosts(self) -> list[str]:
        is_plain = self.endpoint.startswith("http://") or (self.tls.insecure and self.endpoint[:8] != "https://")
        return [self.target.rpartition("/")[2].rsplit(":", 1)[0].strip("[]")] if is_plain else []

    def build(self) -> "OtlpGrpcExporter":
        return OtlpGrpcExporter(self)


class OtlpGrpcExporter:
    def __init__(self, settings: OtlpGrpcSettings) -> None:
        self._settings = settings
        self._headers = {name.lower(): str(value) for name, value in settings.headers.items()}
        self._bearer = settings.auth.build() if settings.auth else None
        self._rotating = None if settings.plain_text_hosts else settings.tls.build()
        self._connect()

    def _connect(self) -> None:
        settings = self._settings
        compression = grpc.Compression.Gzip if settings.compression == "gzip" else None
        # gRPC's own backoff grows to two minutes, and would outlast ours.
        options: list[tuple[str, int | str]] = [("grpc.max_reconnect_backoff_ms", 2000)]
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
            code = error.code().name
            details = dict(iter(error.trailing_metadata() or ())).get("grpc-status-details-bin", b"")
            throttled = code == "RESOURCE_EXHAUSTED" and isinstance(details, bytes) and b"RetryInfo" in details
            raise ExportFailed(f"{code}: {error.details()}", retryable=code in _RETRYABLE or throttled) from None

    async def close(self) -> None:
        await self._channel.close()
