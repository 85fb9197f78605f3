import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any

import grpc
from google.rpc import error_details_pb2, status_pb2
from msgspec import Meta, Struct

from otel_trajeval.documents import Endpoint
from otel_trajeval.model import InputError
from otel_trajeval.otlp import Signal, Undecodable, split
from otel_trajeval.receivers.receiver import RETRY_AFTER_SECONDS, Intake, Refused, response_to

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
}
# A request is read only when a thread takes it up, so this also bounds the bytes in flight.
_THREADS = 32


class GrpcSettings(Struct, frozen=True):
    endpoint: Endpoint = Endpoint("localhost:4317")
    max_recv_msg_size_mib: Annotated[int, Meta(ge=1, le=1024)] = 64


class GrpcReceiver:
    def __init__(self, settings: GrpcSettings, intake: Intake) -> None:
        self._settings = settings
        self._intake = intake
        options = (("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", settings.max_recv_msg_size_mib << 20))
        # No deserialiser: the bytes go to our own views.
        handlers = [
            grpc.method_handlers_generic_handler(
                service, {"Export": grpc.unary_unary_rpc_method_handler(partial(self._export, signal))}
            )
            for signal, service in _SERVICES.items()
        ]
        self._server = grpc.server(ThreadPoolExecutor(_THREADS, "grpc"), handlers, options=options)

    async def start(self) -> str:
        endpoint = self._settings.endpoint
        try:
            port = self._server.add_insecure_port(endpoint.with_port(endpoint.port))
        except RuntimeError:
            raise InputError(f"cannot listen on {endpoint}") from None
        self._server.start()
        return f"OTLP gRPC on {endpoint.with_port(port)}"

    async def stop(self) -> None:
        await asyncio.to_thread(self._server.stop(grace=2).wait)

    def _export(self, signal: Signal, request: bytes, context: grpc.ServicerContext) -> Any:
        try:
            batch = split(signal, request)
            self._intake.submit(batch).result()
        except Undecodable as error:
            self._intake.count_turned_away("undecodable")
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except Refused as refusal:
            context.set_trailing_metadata(_retry_hints(str(refusal)))
            context.abort(grpc.StatusCode.UNAVAILABLE, str(refusal))
        return response_to(batch).SerializeToString()


def _retry_hints(message: str) -> tuple[tuple[str, bytes], ...]:
    """The specification's place for the delay, and the trailer that Python's exporter reads instead."""
    retry = error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_AFTER_SECONDS})
    status = status_pb2.Status(code=grpc.StatusCode.UNAVAILABLE.value[0], message=message)
    status.details.add().Pack(retry)
    return (
        ("grpc-status-details-bin", status.SerializeToString()),
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),
    )
