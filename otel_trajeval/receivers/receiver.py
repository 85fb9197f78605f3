from concurrent.futures import Future
from typing import Any, Protocol

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from otel_trajeval.otlp import Batch

# Python's exporter drops a batch at once when told to wait longer than its own deadline.
RETRY_AFTER_SECONDS = 1


class Refused(Exception):
    """Slow down: nothing of the request was kept, and it should be sent again."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Intake(Protocol):
    def submit(self, batch: Batch) -> Future[None]:
        """Done when the batch is durable. Fails with `Refused`."""

    def count_refused(self, reason: str) -> None:
        """For a request that never became a batch."""


class Receiver(Protocol):
    async def start(self) -> str:
        """Returns a line that says where it listens."""

    async def stop(self) -> None: ...


def response_to(batch: Batch) -> Any:
    response: Any = ExportTraceServiceResponse() if batch.signal == "traces" else ExportLogsServiceResponse()
    if batch.rejected:
        field = "rejected_spans" if batch.signal == "traces" else "rejected_log_records"
        setattr(response.partial_success, field, batch.rejected)
        response.partial_success.error_message = "trace and span ids must be 16 and 8 bytes, and not all zero"
    return response
