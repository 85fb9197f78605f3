"""A real service that wants a certificate and a token, with plain clients, the SDK's exporters and its own."""

import http.client
import itertools
import ssl
from pathlib import Path

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcSpanExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult

from otel_trajeval.config.loading import load_config
from otel_trajeval.demo.process import ServiceProcess
from otel_trajeval.exporters.exporter import ExportFailed
from tests.network.conftest import secured_config
from tests.support import spans
from tests.support.certificates import Certificates, issue
from tests.support.cli import trajeval
from tests.support.recordings import recording
from tests.support.service import EXPORT_TRACES

TOKEN, SECOND_TOKEN = "first-s3cret", "second-s3cret"
AUTH = {"authenticator": "bearertokenauth"}
PROTOCOLS = ["grpc", "http"]
numbers = itertools.count(1)


def a_run():
    return spans.request(spans.agent(1, None, "supervisor", trace=next(numbers)))


class Guarded(ServiceProcess):
    def __init__(self, folder):
        self.folder, self.certificates = folder, Certificates(folder)
        (folder / "tokens").write_text(f"{TOKEN}\n{SECOND_TOKEN}  # the other team\n")
        tls = {**self.certificates.server, "client_ca_file": self.certificates.ca_file, "reload_interval": "10ms"}
        guard = {"tls": tls, "auth": AUTH}
        exporters = {"prometheus/guarded": {"endpoint": "localhost:0", **guard}}
        options = {"exporters": exporters, "routes": {"metrics": ["prometheus/guarded", "prometheus"]}}
        protocols = dict.fromkeys(PROTOCOLS, guard)
        super().__init__(secured_config(folder, {"filename": "tokens"}, protocols=protocols, **options))

    def address(self, protocol):
        return self.addresses["OTLP gRPC" if protocol == "grpc" else "OTLP HTTP"]

    def send(self, protocol, authorization=f"Bearer {TOKEN}", identity="client", ca_file="ca.crt"):
        """Returns `accepted`, `unauthenticated` or `no connection`."""
        headers = {"authorization": authorization} if authorization else {}
        if protocol == "http":
            try:
                status = self.https(self.address("http"), "POST", "/v1/traces", headers, identity, ca_file)
            except OSError:
                return "no connection"
            return {200: "accepted", 401: "unauthenticated"}[status]
        files = [ca_file, *[f"{identity}.key", f"{identity}.crt"] * bool(identity)] if ca_file else []
        keys = grpc.ssl_channel_credentials(*((self.folder / name).read_bytes() for name in files))
        address, options = self.address("grpc"), [("grpc.use_local_subchannel_pool", 1)]
        with grpc.secure_channel(address, keys, options) if ca_file else grpc.insecure_channel(address) as channel:
            try:
                channel.unary_unary(EXPORT_TRACES)(a_run(), timeout=30, metadata=tuple(headers.items()))
            except grpc.RpcError as error:
                return {"UNAUTHENTICATED": "unauthenticated", "UNAVAILABLE": "no connection"}[error.code().name]
        return "accepted"

    def https(self, address, method, path, headers, identity="client", ca_file="ca.crt"):
        connection = http.client.HTTPConnection(address, timeout=30)
        if ca_file:
            context = ssl.create_default_context(cafile=self.folder / ca_file)
            if identity:
                context.load_cert_chain(self.folder / f"{identity}.crt", self.folder / f"{identity}.key")
            connection = http.client.HTTPSConnection(address, timeout=30, context=context)
        try:
            connection.request(method, path, a_run(), {"Content-Type": "application/x-protobuf", **headers})
            return connection.getresponse().status
        finally:
            connection.close()

    @property
    def received(self):
        return self.total("trajeval_spans_received_total")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Guarded(tmp_path_factory.mktemp("guarded")) as started:
        yield started
        assert "s3cret" not in started.log
        assert "Traceback" not in started.log


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("client", "result"),
    [
        ({}, "accepted"),
        ({"authorization": f"bearer {SECOND_TOKEN}"}, "accepted"),
        ({"authorization": None}, "unauthenticated"),
        ({"authorization": "Bearer wrong-s3cret"}, "unauthenticated"),
        ({"authorization": f"Bearer {TOKEN[:-1]}"}, "unauthenticated"),
        ({"authorization": "Bearer"}, "unauthenticated"),
        ({"authorization": TOKEN}, "unauthenticated"),
        ({"identity": "stranger"}, "no connection"),
        ({"identity": None}, "no connection"),
        ({"ca_file": None}, "no connection"),
    ],
    ids=str,
)
def test_only_a_client_with_a_trusted_certificate_and_a_token_is_heard(service, protocol, client, result):
    def counts():
        return service.received, service.total("trajeval_requests_refused_total", reason="unauthenticated")

    received, refused = counts()
    assert service.send(protocol, **client) == result
    assert counts() == (received + (result == "accepted"), refused + (result == "unauthenticated"))


def test_metrics_can_be_guarded_too(service):
    address = service.log.partition("Prometheus metrics on localhost")[2].split()[0]
    scrapes = [{}, {"Authorization": "Bearer é"}, {"Authorization": f"Bearer {TOKEN}"}]
    assert [service.https(f"127.0.0.1{address}", "GET", "/metrics", each) for each in scrapes] == [401, 401, 200]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_sdk_and_replay_connect_with_the_standard_variables(service, protocol, monkeypatch):
    endpoint, before = f"https://{service.address(protocol)}", service.received
    for name, value in {
        "ENDPOINT": endpoint,
        "CERTIFICATE": service.certificates.ca_file,
        "CLIENT_CERTIFICATE": service.certificates.client["cert_file"],
        "CLIENT_KEY": service.certificates.client["key_file"],
        "HEADERS": f"authorization=Bearer%20{TOKEN}",
    }.items():
        monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):  # `requests` lets these overrule the SDK
        monkeypatch.delenv(name, raising=False)
    span = TracerProvider(shutdown_on_exit=False).get_tracer("shop").start_span("work")
    span.end()
    exporter = GrpcSpanExporter() if protocol == "grpc" else HttpSpanExporter()
    assert exporter.export([span]) == SpanExportResult.SUCCESS
    exporter.shutdown()

    replay = ("replay", recording("pydantic-ai-native/clean"), "--endpoint", endpoint, "--protocol", protocol)
    [sent] = trajeval(*replay, "--format", "json").objects
    assert service.received == before + 1 + sent["spans"]
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_HEADERS")
    assert ("UNAUTHENTICATED" if protocol == "grpc" else "HTTP 401") in trajeval(*replay).errors


def own_exporter(folder, service, protocol, token=TOKEN, **tls):
    tls = {"ca_file": service.certificates.ca_file, **service.certificates.client, **tls}
    name, settings = f"otlp_{protocol}", {"endpoint": f"https://{service.address(protocol)}", "tls": tls, "auth": AUTH}
    path = secured_config(folder, {"token": token}, exporters={name: settings}, routes={"traces": [name]})
    return load_config(path).exporters[name].build()


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_an_exporter_proves_itself_and_checks_its_server(service, protocol, tmp_path):
    async def outcome(**options):
        exporter = own_exporter(tmp_path, service, protocol, **options)
        try:
            return await exporter.send("traces", a_run())
        except ExportFailed as error:
            assert "s3cret" not in str(error)
            return "retried" if error.retryable else "refused"
        finally:
            await exporter.close()

    before = service.received
    assert await outcome() == await outcome(server_name_override="trajeval.test") == 0
    assert await outcome(token="wrong-s3cret") == "refused"
    assert await outcome(ca_file=service.certificates.other_ca_file) == "retried"
    assert await outcome(server_name_override="other.test") == "retried"
    assert await outcome(**service.certificates.stranger) == "retried"
    assert service.received == before + 2


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_an_exporter_takes_up_its_renewed_certificate(service, protocol, tmp_path):
    identity = issue(tmp_path, "own", service.certificates.other_authority)
    exporter = own_exporter(tmp_path, service, protocol, reload_interval="1ns", **identity)
    with pytest.raises(ExportFailed):
        await exporter.send("traces", a_run())
    issue(tmp_path, "own", service.certificates.authority)
    assert await exporter.send("traces", a_run()) == 0
    await exporter.close()


@pytest.mark.slow
def test_a_receiver_takes_up_new_tokens_and_certificates_and_outlives_broken_ones(tmp_path):
    with Guarded(tmp_path) as service:
        (tmp_path / "tokens").write_text("")
        (tmp_path / "server.key").write_text("half written")
        service.wait_for(lambda: service.send("http") and "holds no token" in service.log, "a complaint")
        assert "holds no private key" in service.log
        assert [service.send(protocol) for protocol in PROTOCOLS] == ["accepted"] * 2

        (tmp_path / "tokens").write_text("third")
        issue(tmp_path, "server", service.certificates.other_authority, "127.0.0.1")
        (tmp_path / "ca.crt").write_bytes(Path(service.certificates.other_ca_file).read_bytes())
        for protocol in PROTOCOLS:
            service.wait_for(lambda p=protocol: service.send(p, "Bearer third", "stranger") == "accepted", "the reload")
            assert service.send(protocol, f"Bearer {TOKEN}", "stranger") == "unauthenticated"
            assert service.send(protocol, "Bearer third", "client") == "no connection"
