"""The proxy variables, with a proxy and its backends on loopback."""

import asyncio
import base64
import os
import ssl
from urllib.parse import urlsplit

import pytest
from aiohttp import web

from otel_trajeval.model import InputError
from otel_trajeval.network.proxies import proxy_for
from tests.exporters.backends import GrpcBackend, events, exporter
from tests.support.certificates import Certificates
from tests.support.servers import ScriptedServer


@pytest.fixture(autouse=True)
def no_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
async def proxy():
    """It relays to loopback, and notes the head of each connection's first request."""

    async def copy(reader, writer):
        try:
            while data := await reader.read(1 << 16):
                writer.write(data)
        finally:
            writer.close()

    async def relay(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        server.heads.append(head.decode())
        method, target, _ = head.decode().split(maxsplit=2)
        port = urlsplit(f"//{target}" if method == "CONNECT" else target).port
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        if method == "CONNECT":
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            far_writer.write(head)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    server.heads, server.address = [], f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    yield server
    server.close()


@pytest.mark.parametrize("exempt", [None, "NO_PROXY", "no_proxy"])
@pytest.mark.parametrize(
    ("protocol", "variable"),
    [("grpc", "HTTPS_PROXY"), ("grpc", "http_proxy"), ("http", "HTTP_PROXY"), ("http", "http_proxy")],
)
async def test_exports_go_through_the_proxy_unless_exempt(tmp_path, monkeypatch, proxy, protocol, variable, exempt):
    monkeypatch.setenv(variable, f"http://me:p%40ss@{proxy.address}")
    if exempt:
        monkeypatch.setenv(exempt, "other.test, 127.0.0.1")
    with GrpcBackend() as over_grpc, ScriptedServer(lambda *_: (200, b"")) as over_http:
        settings = over_grpc.settings if protocol == "grpc" else {"endpoint": over_http.url}
        async with exporter(tmp_path, f"otlp_{protocol}", settings) as sending:
            await sending.send("logs", events(1))
    assert over_grpc.taken["logs"] + [body for *_, body in over_http.requests] == [events(1)]
    assert [base64.b64encode(b"me:p@ss").decode() in head for head in proxy.heads] == ([] if exempt else [True])


async def test_a_tunnel_shows_the_proxy_no_header_of_the_backend_s(tmp_path, monkeypatch, proxy):
    seen, certificates = [], Certificates(tmp_path)

    async def take(request):
        seen.append(request.headers["Authorization"])
        return web.Response()

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*certificates.server.values())
    runner = web.ServerRunner(web.Server(take))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    monkeypatch.setenv("HTTPS_PROXY", proxy.address)
    settings = {"endpoint": f"https://127.0.0.1:{runner.addresses[0][1]}", "tls": {"ca_file": certificates.ca_file}}
    async with exporter(tmp_path, "otlp_http", settings | {"headers": {"Authorization": "s3cret"}}) as sending:
        await sending.send("logs", events(1))
    await runner.cleanup()
    [head] = proxy.heads
    assert (head.split()[0], "s3cret" in head, seen) == ("CONNECT", False, ["s3cret"])


@pytest.mark.parametrize(
    ("entry", "exempt", "proxied"),
    [
        ("corp.test", ["corp.test:443", "otel.CORP.test:80"], ["notcorp.test:443"]),
        (".corp.test", ["otel.corp.test:443"], ["corp.test.other:443"]),
        ("*.corp.test", ["otel.corp.test:443"], ["other.test:443"]),
        ("corp.test:4317", ["corp.test:4317"], ["corp.test:443"]),
        ("10.0.0.0/8", ["10.1.2.3:4317"], ["11.1.2.3:4317", "corp.test:443"]),
        ("::1", ["[::1]:4317"], ["[::2]:4317"]),
        ("*", ["corp.test:443", "10.1.2.3:80"], []),
        (",", [], ["corp.test:443"]),
    ],
)
def test_what_no_proxy_names(monkeypatch, entry, exempt, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", entry)
    assert [address for address in exempt + proxied if proxy_for(address, "https")] == proxied


@pytest.mark.parametrize("wrong", ["socks5://me:s3cret@proxy.test", "http://me:s3cret", "http://"])
def test_an_unusable_proxy_is_named_without_its_password(monkeypatch, wrong):
    monkeypatch.setenv("HTTPS_PROXY", wrong)
    with pytest.raises(InputError, match="HTTPS_PROXY must look like") as error:
        proxy_for("corp.test:443", "https")
    assert "s3cret" not in str(error.value)
