import json
import random
import socket
import threading
from collections import Counter

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from otel_trajeval.recorded.files import read_file
from tests.support import views
from tests.support.cli import trajeval
from tests.support.recordings import TRACES, recording
from tests.support.servers import ScriptedServer, completion
from tests.support.service import CLOSE_ALL, HOLD_OPEN, Service
from tests.support.spans import agent, request, tool, trace_hex

EVERYTHING = {"percentage": 100}


def raw_spans(payloads):
    """Each span's bytes, with those of its resource and scope."""
    resources = views.Raw.FromString(b"".join(payloads)).resources
    return [
        (group.resource, scope.scope, raw) for group in resources for scope in group.scopes for raw in scope.records
    ]


def payloads_of(*paths):
    return [export.payload for path in paths for export in read_file(path)]


def good_run(trace):
    return request(agent(1, None, "orders_agent", trace=trace), tool(2, 1, "get_order", {}, trace=trace))


def findings_in(events):
    about = (event for event in events if "label" in event and not event["name"].startswith("trajectory"))
    return sorted((event["trace"], event["name"], event["label"], event["explanation"]) for event in about)


def checked_offline(service):
    verdicts = trajeval("check", *TRACES, "--policy", service.folder / "policy.yaml", "--format", "json").objects
    findings = [(v["trace_id"], f["check"], f["level"], f["message"]) for v in verdicts for f in v["findings"]]
    return sorted((v["trace_id"], v["status"]) for v in verdicts), sorted(findings)


def test_serve_and_check_agree_on_every_recorded_run_and_kept_traces_are_unchanged(tmp_path):
    with Service(tmp_path, assembly=HOLD_OPEN) as service:
        assert trajeval("replay", *TRACES, "--endpoint", service.addresses["OTLP gRPC"]).status == 0
    with Service(tmp_path, assembly=CLOSE_ALL, sampling=EVERYTHING) as service:
        service.wait_total("trajectory_runs_total", 80)
        unsafe = service.total("trajectory_safety_failures_total")
        service.wait_total("trajectory_efficiency_count", 80 - unsafe)
        assert unsafe == 8
        assert service.total("trajectory_tool_calls_count") == service.total("trajectory_sampled_total") == 80
        families = {f.name: f for f in text_string_to_metric_families(service.scrape("application/openmetrics-text"))}
        assert service.stop() == 0

    statuses, findings = checked_offline(service)
    assert sorted((event["trace"], event["label"]) for event in service.events("trajectory.checks")) == statuses
    assert findings_in(service.events()) == findings
    for name in ("trajectory_findings", "trajectory_safety_failures", "trajectory_correctness"):
        exemplars = {sample.exemplar.labels["trace_id"] for sample in families[name].samples if sample.exemplar}
        assert exemplars and exemplars <= {trace for trace, _ in statuses}
    bounds = {sample.labels.get("le") for sample in families["trajectory_economy"].samples}
    assert bounds == {"1.0", "2.0", "3.0", "4.0", "5.0", "+Inf", None}
    assert {"trajectory_economy_p50", "trajectory_tokens", "trajectory_duration_seconds"} <= families.keys()

    runs = {bytes.fromhex(trace) for trace, _ in statuses}
    sent = [span for span in raw_spans(payloads_of(*TRACES)) if span[2][2:18] in runs]
    assert Counter(raw_spans(payloads_of(tmp_path / "kept.pb"))) == Counter(sent)


@pytest.mark.slow
def test_runs_half_sent_at_a_kill_are_each_evaluated_once_after_the_restart(tmp_path):
    first, second, generator = [], [], random.Random(3)
    for path in TRACES:
        spans = raw_spans(payloads_of(path))
        generator.shuffle(spans)
        for half, share in ((first, spans[::2]), (second, spans[1::2])):
            groups = [
                {"resource": group, "scopes": [{"scope": scope, "records": [raw]}]} for group, scope, raw in share
            ]
            half.append(views.Raw(resources=groups).SerializeToString())
    for half in (first, second):
        with Service(tmp_path, assembly=HOLD_OPEN) as service:
            for payload in half:
                service.grpc(payload)
    with Service(tmp_path, assembly=CLOSE_ALL) as service:
        service.wait_total("trajectory_runs_total", 80)
        service.wait_for(lambda: len(service.events("trajectory.checks")) >= 80, "the events")
    statuses, findings = checked_offline(service)
    assert sorted((event["trace"], event["label"]) for event in service.events("trajectory.checks")) == statuses
    assert findings_in(service.events()) == findings


@pytest.mark.slow
def test_sigterm_flushes_whole_runs_and_keeps_the_rest_for_the_restart(tmp_path):
    options = {"assembly": HOLD_OPEN, "sampling": EVERYTHING}
    with Service(tmp_path, **options) as service:
        service.grpc(good_run(1) + request(tool(2, 1, "get_order", {}, trace=2)))
        assert service.stop() == 0
    assert [event["trace"] for event in service.events("trajectory")] == [trace_hex(1)]
    with Service(tmp_path, **options) as service:
        service.grpc(request(agent(1, None, "faq_agent", trace=2)))
        assert service.stop() == 0
    assert [event["label"] for event in service.events("trajectory.checks")] == ["pass", "fail"]


@pytest.mark.slow
def test_a_hung_judge_slows_no_check_and_its_jobs_survive_a_kill(tmp_path):
    release = threading.Event()
    with ScriptedServer(lambda *_: release.wait(60) and completion(safety_pass=False)) as server:
        judge = {"provider": "openai", "base_url": server.url, "model": "m", "concurrency": 3}
        with Service(tmp_path, judge=judge, sampling=EVERYTHING) as service:
            for trace in range(1, 11):
                service.grpc(good_run(trace))
            service.wait_total("trajectory_runs_total", 10)
            service.wait_total("trajeval_queue_lag", 10)
            service.wait_for(lambda: len(server.requests) >= 3, "the judge to be asked")
            assert len(server.requests) == 3
        release.set()
        with Service(tmp_path, judge=judge, sampling=EVERYTHING) as service:
            service.wait_total("trajectory_safety_failures_total", 10, check="judge")
            assert service.total("trajectory_economy_sum", judge="openai/m") == 30
            assert service.total("trajeval_judge_tokens_total", direction="input") == 1000
            service.stop()
    assert [event["label"] for event in service.events("trajectory")] == ["fail"] * 10


@pytest.mark.slow
def test_a_judge_s_errors_are_counted_and_never_scored(tmp_path):
    with ScriptedServer(lambda *_: completion(efficiency=7)) as server:
        judge = {"provider": "openai", "base_url": server.url, "model": "m"}
        with Service(tmp_path, judge=judge, sampling=EVERYTHING) as service:
            service.grpc(good_run(1))
            service.wait_total("trajeval_queue_dead_letters_total", 1)
            assert service.total("trajeval_judge_errors_total", reason="invalid_reply") == 1
            assert service.total("trajectory_efficiency_count") == 0
            service.stop()
    assert service.events("trajectory.judge")[0]["error.type"] == "invalid_reply"


@pytest.mark.slow
def test_a_dead_downstream_blocks_nothing_and_its_losses_are_counted(tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        dead = {"endpoint": f"127.0.0.1:{unanswered.getsockname()[1]}", "tls": {"insecure": True}}
        impatient = {"retry_on_failure": {"initial_interval": "10ms", "max_elapsed_time": "50ms"}}
        exporters = {"otlp_grpc": dead | impatient, "otlp_grpc/small": dead | {"sending_queue": {"queue_size": 2}}}
        routes = {"traces": [*exporters], "metrics": ["prometheus", "otlp_grpc"]}
        with Service(tmp_path, exporters=exporters, routes=routes, sampling=EVERYTHING) as service:
            for trace in range(1, 6):
                service.grpc(good_run(trace))
            assert service.status_of(trace_hex(5)) == "pass"
            service.wait_total("trajeval_outbox_dropped_total", 5, channel="traces:otlp_grpc", reason="expired")
            service.wait_total("trajeval_outbox_dropped_total", 3, channel="traces:otlp_grpc/small", reason="full")
            assert service.stop() == 0
    assert service.log.count("will retry") <= 2


@pytest.mark.slow
def test_everything_reaches_an_http_downstream_that_fails_at_first(tmp_path):
    received, failures = {}, iter([503, 503])

    def reply(path, body):
        status = next(failures, 200)
        if status == 200:
            received.setdefault(path, []).append(body)
        return status, b""

    with ScriptedServer(reply) as server:
        exporter = {"endpoint": server.url, "headers": {"x-key": "k"}, "retry_on_failure": {"initial_interval": "10ms"}}
        routes = {"traces": ["otlp_http"], "metrics": ["otlp_http", "prometheus"], "logs": ["otlp_http", "debug"]}
        exporters = {"otlp_http": exporter, "debug": None}
        with Service(tmp_path, exporters=exporters, routes=routes, forward="all", assembly=HOLD_OPEN) as service:
            sent = payloads_of(recording("pydantic-ai-native/loop"))
            assert (
                trajeval(
                    "replay",
                    recording("pydantic-ai-native/loop"),
                    "--endpoint",
                    f"http://{service.addresses['OTLP HTTP']}",
                ).status
                == 0
            )
            service.wait_for(lambda: service.total("trajeval_outbox_sent_total", channel="traces:otlp_http"), "traces")
            assert service.stop() == 0
    assert raw_spans(received["/v1/traces"]) == raw_spans(sent)
    [events] = ExportLogsServiceRequest.FromString(b"".join(received["/v1/logs"])).resource_logs
    assert {record.event_name for record in events.scope_logs[0].log_records} == {"gen_ai.evaluation.result"}
    scopes = ExportMetricsServiceRequest.FromString(received["/v1/metrics"][-1]).resource_metrics[0].scope_metrics
    assert {"trajectory.runs", "trajectory.tokens"} <= {metric.name for scope in scopes for metric in scope.metrics}
    assert server.requests[0][1]["x-key"] == "k"
    assert "repeated_tool_call=fail" in service.log


@pytest.mark.slow
def test_kept_traces_reach_a_grpc_downstream(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("downstream")) as downstream:
        exporters = {"otlp": {"endpoint": downstream.addresses["OTLP gRPC"], "tls": {"insecure": True}}}
        with Service(
            tmp_path_factory.mktemp("up"), exporters=exporters, routes={"traces": ["otlp"], "logs": ["otlp"]}
        ) as up:
            up.grpc(good_run(1) + request(agent(1, None, "faq_agent", trace=2), tool(2, 1, "get_order", {}, trace=2)))
            assert downstream.status_of(trace_hex(2)) == "fail"
            downstream.wait_total("trajeval_log_records_dropped_total", 3, reason="own_telemetry")
        assert downstream.total("trajeval_spans_received_total") == 2


def test_a_changed_policy_is_taken_up_and_a_broken_one_is_not(tmp_path):
    with Service(tmp_path, policy_reload_interval="20ms") as service:
        (tmp_path / "policy.yaml").write_text(json.dumps({"agents": {"orders_agent": {"tools": []}}}))
        service.wait_total("trajeval_policy_reloads_total", 1, result="ok")
        for count, broken in enumerate(("agent: {}", ""), 1):
            (tmp_path / "policy.yaml").write_text(broken)
            service.wait_total("trajeval_policy_reloads_total", count, result="rejected")
        service.grpc(good_run(1))
        assert service.status_of(trace_hex(1)) == "fail"
        assert service.total("trajeval_policy_stale") == 1
    assert "policy.yaml:1: agent: unknown key 'agent'; did you mean 'agents'?" in service.log
