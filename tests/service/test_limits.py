"""Input far past each default limit, given to a process that could not hold it or spend long on it."""

import gzip
import json
import resource
import subprocess
import sys

import grpc
import pytest
from prometheus_client.parser import text_string_to_metric_families

from otel_trajeval.otlp.encoding import sized
from tests.support.service import Service
from tests.support.spans import agent, document, request, span, tool, trace_hex

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")]

MIB = 1 << 20
CAPS = {resource.RLIMIT_DATA: 900 * MIB, resource.RLIMIT_CPU: 40}
JSON = "application/json"


def cap(pid=0):
    for kind, limit in CAPS.items():
        resource.prlimit(pid, kind, (limit, limit))


@pytest.fixture
def service(tmp_path):
    """After the test it must still check a run."""
    with Service(tmp_path) as running:
        cap(running.process.pid)
        yield running
        running.grpc(request(agent(1, None, "faq_agent", trace=10**9), tool(2, 1, "issue_refund", {}, trace=10**9)))
        assert running.status_of(trace_hex(10**9)) == "fail"
        assert running.total("trajeval_spans_dropped_total", reason="internal_error") == 0
        assert "Traceback" not in running.log


def refusal_of(service, payload, **options):
    with pytest.raises(grpc.RpcError) as refusal:
        service.grpc(payload, **options)
    return refusal.value


def test_a_request_that_is_too_large(service):
    response = service.post(bytes(65 * MIB))
    assert (response.status, b"max_request_body_size" in response.body) == (413, True)
    assert refusal_of(service, bytes(65 * MIB)).code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def test_a_request_that_inflates_to_a_gibibyte(service):
    response = service.post(gzip.compress(bytes(16 * MIB)) * 64, Content_Encoding="gzip")
    assert (response.status, b"max_request_body_size" in response.body) == (413, True)
    # The deadline includes the sender's compressing.
    refusal = refusal_of(service, bytes(1024 * MIB), compression=grpc.Compression.Gzip, timeout=100)
    assert refusal.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


def traces(count):
    return b"".join(sized(2, sized(1, number.to_bytes(16)) + sized(2, b"an id...")) for number in range(1, count + 1))


@pytest.mark.parametrize(
    "spans",
    [lambda large: sized(1, sized(1, large)) + sized(2, traces(5000)), lambda large: sized(2, large + traces(5000))],
    ids=["resource", "scope"],
)
def test_a_large_heading_that_each_of_many_traces_would_get_a_copy_of(service, spans):
    refusal = refusal_of(service, sized(1, spans(sized(1, sized(1, bytes(MIB))))))
    assert (refusal.code(), "smaller batches" in refusal.details()) == (grpc.StatusCode.INVALID_ARGUMENT, True)


def test_a_million_traces_in_a_request(service):
    response = service.post(sized(1, sized(2, traces(1_000_000))))
    assert (response.status, b"more than 100,000 traces" in response.body) == (400, True)


def test_nesting_in_json(service):
    deep = '{"arrayValue": {"values": [' * 100_000 + "]}}" * 100_000
    body = json.dumps(document(agent(1, None, "desk"))).replace('{"stringValue": "desk"}', deep)
    response = service.post(body, JSON)
    assert (response.status, b"nested too deeply" in response.body) == (400, True)


def test_nesting_in_an_attribute_and_in_its_text(service):
    value = sized(1, b"bottom")
    for _ in range(20_000):
        value = sized(5, sized(1, value))
    texts = {b"gen_ai.operation.name": b"execute_tool", b"gen_ai.tool.name": b"issue_refund"}
    pairs = {key: sized(1, text) for key, text in texts.items()} | {b"gen_ai.tool.call.arguments": value}
    ids = sized(1, (1).to_bytes(16)) + sized(2, (2).to_bytes(8)) + sized(4, (1).to_bytes(8))
    call = ids + b"".join(sized(9, sized(1, key) + sized(2, held)) for key, held in pairs.items())
    service.grpc(request(agent(1, None, "faq_agent")) + sized(1, sized(2, sized(2, call))))
    deep = "[" * MIB + "]" * MIB
    service.grpc(request(agent(1, None, "faq_agent", trace=2), tool(2, 1, "issue_refund", deep, deep, trace=2)))
    assert [service.status_of(trace_hex(trace)) for trace in (1, 2)] == ["fail", "fail"]


def test_spans_in_a_run(service):
    steps = [span(number, 1, "step") for number in range(2, 100_002)]
    batches = [request(*steps[start : start + 5000]) for start in range(0, len(steps), 5000)]
    # The root is the span past the limit, so the run cannot settle early, and only the cut keeps it from passing.
    batches.insert(4, request(agent(1, None, "orders_agent")))
    for batch in batches:
        service.grpc(batch)
    assert service.status_of(trace_hex(1)) == "inconclusive"
    service.wait_for(lambda: service.total("trajeval_traces_closed_total", reason="run_limit"), "the cut's count")


def test_label_values(service):
    def run(number):
        spans = agent(1, None, "faq_agent", trace=number), tool(2, 1, f"invented_{number}", {}, trace=number)
        return request(*spans, service=f"service-{number}")

    service.grpc(b"".join(map(run, range(1, 5001))))
    # Polling this many series would spend the service's capped CPU.
    service.wait_for(lambda: len(service.events("trajectory.checks")) == 5000, "every verdict", timeout=90)
    assert service.total("trajectory_runs_total") == 5000
    samples = [sample for family in text_string_to_metric_families(service.scrape()) for sample in family.samples]
    # Each of the first services has one tool, and the rest share the 500 of `_other`.
    for label, limit in {"service_name": 200, "tool": 200 + 500}.items():
        values = {sample.labels.get(label) for sample in samples if sample.name == "trajectory_findings_total"}
        assert (len(values - {None, "", "_other"}), "_other" in values) == (limit, True)
    assert service.total("trajectory_findings_total", check="unauthorised_tool") == 5000


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60))
YAML = {
    "aliases": (ALIASES, "aliases expand"),
    "merges": (MERGES, "aliases expand"),
    "deep": ("a: " + "[" * MIB, "nest"),
}


@pytest.mark.parametrize(
    "arguments", ["serve --config", "check good.json --policy", "check good.json --goldens", "check"]
)
@pytest.mark.parametrize("name", YAML)
def test_yaml(tmp_path, arguments, name):
    text, cause = YAML[name]
    (tmp_path / "bad.yaml").write_text(text)
    (tmp_path / "good.json").write_text(json.dumps(document(agent(1, None, "desk"))))
    command = [sys.executable, "-m", "otel_trajeval", *arguments.split(), "bad.yaml"]
    done = subprocess.run(command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True)
    assert (done.returncode, "bad.yaml:" in done.stderr, cause in done.stderr) == (2, True, True), done.stderr
