"""Apart from the exporter, so that reading a configuration does not import a web server."""

from otel_trajeval.documents import Endpoint
from otel_trajeval.network import ServerSettings


class PrometheusSettings(ServerSettings, frozen=True):
    endpoint: Endpoint = Endpoint("localhost:9464")
    const_labels: dict[str, str] = {}
    enable_open_metrics: bool = True
