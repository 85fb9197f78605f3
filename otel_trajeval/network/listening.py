"""Listening on an address, for receivers and exporters alike."""

import errno
import ipaddress
import socket
import ssl
from typing import TYPE_CHECKING

from otel_trajeval.documents import Endpoint, describe_os_error
from otel_trajeval.model import InputError
from otel_trajeval.network.tls import ServerTls

if TYPE_CHECKING:
    from aiohttp import web


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def ensure_free(endpoint: Endpoint) -> None:
    """gRPC would settle for ::1 when another program has 127.0.0.1, and its own error names no cause."""
    try:
        bound = False
        for family, _, _, _, address in socket.getaddrinfo(endpoint.host, endpoint.port, type=socket.SOCK_STREAM):
            try:
                socket.create_server(address[:2], family=family).close()
                bound = True
            except OSError as error:
                if error.errno not in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                    raise
        if not bound:
            raise OSError(errno.EADDRNOTAVAIL, "it is not an address of this machine")
    except OSError as error:
        cause = f"port {endpoint.port} is in use" if error.errno == errno.EADDRINUSE else describe_os_error(error)
        raise InputError(f"cannot listen on {endpoint}: {cause}") from None


async def serve_http(
    application: "web.Application", endpoint: Endpoint, tls: ServerTls | None = None
) -> tuple["web.AppRunner", str]:
    """Returns the runner to clean up, and the address that was bound."""
    from aiohttp import web

    context = _rotating_context(tls) if tls else None
    runner = web.AppRunner(application, access_log=None, auto_decompress=False, shutdown_timeout=2)
    await runner.setup()
    # With port 0, each of localhost's two addresses would get a different port.
    host = "127.0.0.1" if endpoint == "localhost:0" else endpoint.host
    try:
        await web.TCPSite(runner, host, endpoint.port, ssl_context=context).start()
    except OSError as error:
        await runner.cleanup()
        raise InputError(f"cannot listen on {endpoint}: {describe_os_error(error)}") from None
    return runner, endpoint.with_port(runner.addresses[0][1])


def _rotating_context(tls: ServerTls) -> ssl.SSLContext:
    keys = tls.build()

    def use_latest(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        connection.context = keys.current().context

    # It is called at each handshake, whether or not the client sent a name.
    first = keys.current().context
    first.sni_callback = use_latest
    return first
