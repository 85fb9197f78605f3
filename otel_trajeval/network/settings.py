"""The keys that every listener has."""

from msgspec import Struct

from otel_trajeval.documents import Endpoint
from otel_trajeval.network.tls import ServerTls
from otel_trajeval.network.tokens import Auth


class ServerSettings(Struct, frozen=True):
    endpoint: Endpoint
    tls: ServerTls | None = None
    auth: Auth | None = None

    @property
    def authenticates(self) -> bool:
        return bool(self.auth or (self.tls and self.tls.client_ca_file))
