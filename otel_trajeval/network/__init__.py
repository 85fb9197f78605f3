"""What receivers and exporters share: addresses, TLS, tokens and proxies."""

from otel_trajeval.network.listening import ensure_free, is_loopback, serve_http
from otel_trajeval.network.settings import ServerSettings

__all__ = ["ServerSettings", "ensure_free", "is_loopback", "serve_http"]
