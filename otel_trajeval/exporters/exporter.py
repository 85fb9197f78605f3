import random
from typing import Annotated, Any, Literal, Protocol

from google.protobuf.message import DecodeError
from msgspec import Meta, Struct
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

from otel_trajeval.documents import Duration

Signal = Literal["traces", "metrics", "logs"]
Fault = Literal["size", "content"]

_LONGEST_WAIT = 300  # seconds that a backend can ask for

_REQUESTS: dict[Signal, Any] = {
    "traces": trace_service_pb2.ExportTraceServiceRequest,
    "metrics": metrics_service_pb2.ExportMetricsServiceRequest,
    "logs": logs_service_pb2.ExportLogsServiceRequest,
}
_RESPONSES: dict[Signal, Any] = {
    "traces": trace_service_pb2.ExportTraceServiceResponse,
    "metrics": metrics_service_pb2.ExportMetricsServiceResponse,
    "logs": logs_service_pb2.ExportLogsServiceResponse,
}


class RetrySettings(Struct, frozen=True):
    enabled: bool = True
    initial_interval: Duration = Duration(1)
    max_interval: Duration = Duration(30)
    multiplier: Annotated[float, Meta(ge=1)] = 1.5
    max_elapsed_time: Duration = Duration(3600)  # 0 is for ever
    randomization_factor: Annotated[float, Meta(ge=0, le=1)] = 0.5

    def wait(self, interval: float, asked: float) -> float:
        """Never less than a backend `asked` for. Random, so that replicas do not all come back at once."""
        spread = self.randomization_factor
        asked = min(asked, _LONGEST_WAIT)
        return max(interval * random.uniform(1 - spread, 1 + spread), asked * random.uniform(1, 1 + spread / 2))


class SendingQueue(Struct, frozen=True):
    enabled: Literal[True] = True
    sizer: Literal["requests", "bytes"] = "requests"
    queue_size: Annotated[int, Meta(ge=1)] | None = None


class PushSettings(Struct, frozen=True, kw_only=True):
    retry_on_failure: RetrySettings = RetrySettings()
    sending_queue: SendingQueue = SendingQueue()

    def build(self) -> "Exporter":
        raise NotImplementedError


class ExportFailed(Exception):
    """`fault` says what was wrong with the request, when a part of it might be taken."""

    def __init__(self, message: str, *, retryable: bool, retry_after: float = 0, fault: Fault | None = None) -> None:
        super().__init__(message)
        self.retryable, self.retry_after, self.fault = retryable, retry_after, fault


class Exporter(Protocol):
    async def send(self, signal: Signal, request: bytes) -> int:
        """Sends an OTLP export request, and returns how many items were rejected. Raises `ExportFailed`."""

    async def close(self) -> None: ...


def rejected_in(signal: Signal, response: bytes) -> int:
    try:
        partial = _RESPONSES[signal].FromString(response).partial_success
    except DecodeError:
        return 0
    return sum(value for _, value in partial.ListFields() if isinstance(value, int))


def parse_request(signal: Signal, request: bytes) -> Any:
    try:
        return _REQUESTS[signal].FromString(request)
    except DecodeError:
        message = "a span holds invalid UTF-8, or values nested too deeply"
        raise ExportFailed(message, retryable=False, fault="content") from None
