import gzip
import json
import socket
from importlib import import_module
from importlib.metadata import entry_points

import grpc
import pytest
from google.rpc import error_details_pb2, status_pb2
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from otel_trajeval.testing import capture
from tests.support.cli import trajeval
from tests.support.recordings import RECORDINGS
from tests.support.service import HOLD_OPEN, Service, write_config
from tests.support.spans import agent, document, request, tool, trace_hex

JSON = "application/json"
MIB = 1 << 20


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    limits = {"grpc": {"max_recv_msg_size_mib": 6}, "http": {"max_request_body_size": 6 * MIB}}
    with Service(tmp_path_factory.mktemp("intake"), protocols=limits) as running:
        yield running
        assert "Traceback" not in running.log


def forbidden(trace, result="ok"):
    return agent(1, None, "faq_agent", trace=trace), tool(2, 1, "issue_refund", {}, result, trace=trace)


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_the_real_sdk_exporters_reach_a_verdict_with_content_from_logs(service, protocol, monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    # The logs modules have other names before OpenTelemetry 1.46.
    log_exporter = entry_points(group="opentelemetry_logs_exporter")[f"otlp_proto_{protocol}"].load()
    sdk_logs = entry_points(group="opentelemetry_logger_provider")["sdk_logger_provider"].module
    if protocol == "grpc":
        address = service.addresses["OTLP gRPC"]
        spans, logs = GrpcExporter(address, insecure=True), log_exporter(address, insecure=True)
    else:
        url = f"http://{service.addresses['OTLP HTTP']}/v1"
        spans, logs = HttpExporter(f"{url}/traces"), log_exporter(f"{url}/logs")
    tracers, loggers = TracerProvider(), import_module(sdk_logs).LoggerProvider()
    tracers.add_span_processor(BatchSpanProcessor(spans))
    loggers.add_log_record_processor(import_module(f"{sdk_logs}.export").SimpleLogRecordProcessor(logs))
    tracer, logger = tracers.get_tracer("app"), loggers.get_logger("app")
    chat = {"gen_ai.operation.name": "chat"}
    refund = {"id": "c1", "type": "function", "function": {"name": "issue_refund", "arguments": '{"amount": 5}'}}

    # No span shows the call: only the request and its result, both in log records.
    named = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "faq_agent"}
    with tracer.start_as_current_span("invoke_agent", attributes=named) as root:
        with tracer.start_as_current_span("chat", attributes=chat):
            logger.emit(capture.logs.LogRecord(event_name="gen_ai.choice", body={"message": {"tool_calls": [refund]}}))
        with tracer.start_as_current_span("chat", attributes=chat):
            logger.emit(
                capture.logs.LogRecord(event_name="gen_ai.tool.message", body={"id": "c1", "content": "refunded"})
            )
    tracers.shutdown()
    loggers.shutdown()

    trace = trace_hex(root.get_span_context().trace_id)
    assert service.status_of(trace) == "fail"
    assert service.events("unauthorised_tool", trace)[0]["explanation"].startswith("faq_agent called issue_refund")


def test_a_root_as_json_and_its_child_as_protobuf_are_one_run(service):
    root, child = forbidden(0xABCDEF)
    assert service.post(request(child)).status == 200
    assert service.post(json.dumps(document({**root, "traceId": root["traceId"].upper()})), JSON).status == 200
    assert service.status_of(trace_hex(0xABCDEF)) == "fail"


def test_the_javascript_exporter_s_bodies_are_read_gzipped_and_chunked(service):
    bodies = gzip.decompress((RECORDINGS / "vercel-exporter-bodies.jsonl.gz").read_bytes()).splitlines()
    for body in bodies:
        packed = gzip.compress(body)
        response = service.post(iter([packed[:50], packed[50:]]), f"{JSON}; charset=utf-8", Content_Encoding="gzip")
        assert (response.status, response.body, response.getheader("Content-Type")) == (200, b"{}", JSON)
    assert (
        service.status_of(json.loads(bodies[0])["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["traceId"]) == "fail"
    )


@pytest.mark.parametrize("gzipped", [False, True])
def test_five_mib_is_accepted_and_past_the_limit_is_final(service, gzipped):
    pack, headers = (gzip.compress, {"Content_Encoding": "gzip"}) if gzipped else (bytes, {})
    compression = grpc.Compression.Gzip if gzipped else None
    assert service.post(pack(request(*forbidden(10 + gzipped, "x" * 5 * MIB))), **headers).status == 200
    assert service.grpc(request(*forbidden(20 + gzipped, "x" * 5 * MIB)), compression=compression) == b""

    too_large = request(*forbidden(30, "x" * 7 * MIB))
    response = service.post(pack(too_large), **headers)
    assert response.status == 413
    assert "max_request_body_size" in status_pb2.Status.FromString(response.body).message
    with pytest.raises(grpc.RpcError) as refusal:
        service.grpc(too_large, compression=compression)
    assert refusal.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert not refusal.value.trailing_metadata()
    assert [service.status_of(trace_hex(trace + gzipped)) for trace in (10, 20)] == ["fail", "fail"]


@pytest.mark.parametrize("bad_id", ["0" * 32, "abc", "not hex at all"])
def test_an_invalid_id_costs_only_its_span(service, bad_id):
    spans = agent(1, None, "faq_agent", trace=40), agent(1, None, "faq_agent", traceId=bad_id)
    response = service.post(json.dumps(document(*spans)), JSON)
    assert (response.status, json.loads(response.body)["partialSuccess"]["rejectedSpans"]) == (200, "1")
    assert ExportTraceServiceResponse.FromString(service.grpc(request(*spans))).partial_success.rejected_spans == 1


@pytest.mark.parametrize(
    ("body", "content_type", "headers", "status"),
    [
        (b"", "application/x-protobuf", {}, 200),
        (b"{}", JSON, {}, 200),
        (b"\x0a\xff\xff", "application/x-protobuf", {}, 400),
        (b'{"resourceSpans": [', JSON, {}, 400),
        (b'{"resourceSpans": 3}', JSON, {}, 400),
        (b"[]", JSON, {}, 400),
        (b"[" * 100_000, JSON, {}, 400),
        (b'["\\ud83d",' + b"[" * 100_000, JSON, {}, 400),
        (b"not gzip", JSON, {"Content_Encoding": "gzip"}, 400),
        (gzip.compress(b"{}", mtime=0)[:-6], JSON, {"Content_Encoding": "gzip"}, 400),
        (b"{}", JSON, {"Content_Encoding": "br"}, 415),
        (b"{}", "text/plain", {}, 415),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_a_request_gets_the_specification_s_status(service, body, content_type, headers, status):
    response = service.post(body, content_type, **headers)
    assert response.status == status
    if status != 200:
        parse = json.loads if content_type != "application/x-protobuf" else status_pb2.Status.FromString
        assert "message" in str(parse(response.body))


def test_corrupt_protobuf_is_an_invalid_argument(service):
    corrupt_attribute = request(*forbidden(50)).replace(b"\x0a\x09faq_agent", b"\x0a\x7ffaq_agent")
    for payload in (b"\x0a\xff\xff", corrupt_attribute):
        with pytest.raises(grpc.RpcError) as refusal:
            service.grpc(payload)
        assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_broken_text_in_one_attribute_does_not_fail_the_batch(service):
    service.grpc(request(*forbidden(60, "????")).replace(b"????", b"\xff\xfe\xfd\xfc"))
    assert service.post(json.dumps(document(*forbidden(61, "cut \ud83d"))), JSON).status == 200
    assert [service.status_of(trace_hex(trace)) for trace in (60, 61)] == ["fail", "fail"]


def test_back_pressure_is_retryable_on_both_protocols(tmp_path):
    with Service(tmp_path, assembly={"max_open_runs": 1, **HOLD_OPEN}) as service:
        service.grpc(request(*forbidden(1)))
        response = service.post(request(*forbidden(2)))
        assert (response.status, response.getheader("Retry-After")) == (503, "1")
        with pytest.raises(grpc.RpcError) as refusal:
            service.grpc(request(*forbidden(2)))
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
        trailers = dict(refusal.value.trailing_metadata())
        assert error_details_pb2.RetryInfo.FromString(trailers["google.rpc.retryinfo-bin"]).retry_delay.seconds == 1
        assert "RetryInfo" in status_pb2.Status.FromString(trailers["grpc-status-details-bin"]).details[0].type_url
        assert service.total("trajeval_spans_refused_total") == 4


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_a_port_in_use_is_named(tmp_path, protocol):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = trajeval(
            "serve", "--config", write_config(tmp_path, protocols={protocol: {"endpoint": f"localhost:{port}"}})
        )
    assert (done.status, done.errors) == (2, f"trajeval: cannot listen on localhost:{port}: port {port} is in use\n")


def test_two_services_cannot_share_a_storage_folder(service):
    done = trajeval("serve", "--config", service.folder / "config.yaml")
    assert done.status == 2
    assert "another trajeval is using" in done.errors
