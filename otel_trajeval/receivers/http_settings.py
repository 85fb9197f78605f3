"""Apart from the receiver, so that reading a configuration does not import a web server."""

from otel_trajeval.documents import ByteSize, Endpoint
from otel_trajeval.network import ServerSettings


class HttpSettings(ServerSettings, frozen=True):
    endpoint: Endpoint = Endpoint("localhost:4318")
    max_request_body_size: ByteSize = ByteSize(64 << 20)
    traces_url_path: str = "/v1/traces"
    logs_url_path: str = "/v1/logs"
