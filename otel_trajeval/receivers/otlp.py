"""The `otlp` receiver: gRPC, HTTP or both."""

from msgspec import Struct, structs

from otel_trajeval.documents import Endpoint
from otel_trajeval.network import ServerSettings
from otel_trajeval.receivers.http_settings import HttpSettings
from otel_trajeval.receivers.otlp_grpc import GrpcReceiver, GrpcSettings
from otel_trajeval.receivers.receiver import Intake, Receiver


class Protocols(Struct, frozen=True):
    grpc: GrpcSettings | None = None
    http: HttpSettings | None = None

    def __post_init__(self) -> None:
        if self.grpc is None and self.http is None:
            raise ValueError("needs grpc, http or both")


class OtlpSettings(Struct, frozen=True):
    protocols: Protocols

    @property
    def servers(self) -> dict[str, ServerSettings]:
        return {name: server for name, server in structs.asdict(self.protocols).items() if server}

    @property
    def endpoints(self) -> list[Endpoint]:
        return [server.endpoint for server in self.servers.values()]

    def build(self, intake: Intake) -> list[Receiver]:
        from otel_trajeval.receivers.otlp_http import HttpReceiver  # aiohttp is slow to import

        grpc, http = self.protocols.grpc, self.protocols.http
        return [*([GrpcReceiver(grpc, intake)] if grpc else []), *([HttpReceiver(http, intake)] if http else [])]
