"""The `otlp` receiver: gRPC, HTTP or both."""

from msgspec import Struct

from otel_trajeval.documents import Endpoint
from otel_trajeval.receivers.otlp_grpc import GrpcReceiver, GrpcSettings
from otel_trajeval.receivers.otlp_http import HttpReceiver, HttpSettings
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
    def endpoints(self) -> list[Endpoint]:
        return [protocol.endpoint for protocol in (self.protocols.grpc, self.protocols.http) if protocol]

    def build(self, intake: Intake) -> list[Receiver]:
        grpc, http = self.protocols.grpc, self.protocols.http
        return [*([GrpcReceiver(grpc, intake)] if grpc else []), *([HttpReceiver(http, intake)] if http else [])]
