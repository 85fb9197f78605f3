import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Any

import grpc
from google.rpc import error_details_pb2, status_pb2
from msgspec import Meta

from otel_trajeval.documents import Endpoint
from otel_trajeval.model import InputError
from otel_trajeval.network import ServerSettings
from otel_trajeval.network.tls import ServerTls
from otel_trajeval.network.tokens import Bearer
from otel_trajeval.otlp import Signal, Undecodable, split
from otel_trajeval.receivers.receiver import RETRY_AFTER_SECONDS, Intake, Refused, response_to

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
}
# A request is read only when a thread takes it up, so this also bounds the bytes in flight.
_THREADS = 32
# Probing widens the flow-control window until every waiting request is buffered whole. Without it each holds 64 KiB,
# and frames stay at a costly 16 KiB unless they are set.
_FLOW_CONTROL = (("grpc.http2.bdp_probe", 0), ("grpc.http2.max_frame_size", 4 << 20))


class GrpcSettings(ServerSettings, frozen=True):
    endpoint: Endpoint = Endpoint("localhost:4317")
    max_recv_msg_size_mib: Annotated[int, Meta(ge=1, le=1024)] = 64

    def __post_init__(self) -> None:
        if self.tls:
            self.tls.ensure_grpc_can_honour()


class GrpcReceiver:
    def __init__(self, settings: GrpcSettings, intake: Intake) -> None:
        self._settings = settings
        self._intake = intake
        largest = settings.max_recv_msg_size_mib << 20
        options = (("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", largest), *_FLOW_CONTROL)
        # No deserialiser: the bytes are read where they lie.
        handlers = [
            grpc.method_handlers_generic_handler(
                service, {"Export": grpc.unary_unary_rpc_method_handler(partial(self._export, signal))}
            )
            for signal, service in _SERVICES.items()
        ]
        guards: list[grpc.ServerInterceptor] = [_Guard(settings.auth.build(), intake)] if settings.auth else []
        self._server = grpc.server(ThreadPoolExecutor(_THREADS, "grpc"), handlers, guards, options)

    async def start(self) -> str:
        endpoint, tls, server = self._settings.endpoint, self._settings.tls, self._server
        address = endpoint.with_port(endpoint.port)
        try:
            port = server.add_secure_port(address, _credentials(tls)) if tls else server.add_insecure_port(address)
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
            self._intake.count_refused("undecodable")
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except Refused as refusal:
            context.set_trailing_metadata(_retry_hints(str(refusal)))
            context.abort(grpc.StatusCode.UNAVAILABLE, str(refusal))
        return response_to(batch).SerializeToString()


class _Guard(grpc.ServerInterceptor):
    def __init__(self, bearer: Bearer, intake: Intake) -> None:
        self._bearer, self._intake = bearer, intake

    def intercept_service(self, continuation: Any, details: Any) -> Any:
        refusal = self._bearer.refusal(dict(details.invocation_metadata).get(self._bearer.header))
        if refusal is None:
            return continuation(details)
        self._intake.count_refused("unauthenticated")
        # A streaming handler runs before the request is read, so a stranger's bytes take no memory.
        return grpc.stream_unary_rpc_method_handler(
            lambda _, context: context.abort(grpc.StatusCode.UNAUTHENTICATED, refusal)
        )


def _credentials(tls: ServerTls) -> grpc.ServerCredentials:
    rotating = tls.build()
    given = None

    def if_changed() -> Any:
        nonlocal given
        keys = rotating.current()
        if keys is given:
            return None
        given = keys
        return grpc.ssl_server_certificate_configuration([(keys.key or b"", keys.certificate or b"")], keys.authorities)

    return grpc.dynamic_ssl_server_credentials(if_changed(), if_changed, tls.client_ca_file is not None)


def _retry_hints(message: str) -> tuple[tuple[str, bytes], ...]:
    """The specification's place for the delay, and the trailer that Python's exporter reads instead."""
    retry = error_details_pb2.RetryInfo(retry_delay={"seconds": RETRY_AFTER_SECONDS})
    status = status_pb2.Status(code=grpc.StatusCode.UNAVAILABLE.value[0], message=message)
    status.details.add().Pack(retry)
    return (
        ("grpc-status-details-bin", status.SerializeToString()),
        ("google.rpc.retryinfo-bin", retry.SerializeToString()),
    )
