"""A request that is too large for its backend costs no more than the one record that cannot fit."""

import json
import random

import grpc
import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_trajeval.exporters.delivery import REQUEST_SIZE
from otel_trajeval.exporters.exporter import RetrySettings
from otel_trajeval.otlp.pieces import halves, pieces
from otel_trajeval.service.outbox import items_for, push_metrics
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry import metric_names
from tests.exporters.backends import GrpcBackend, empty_outbox, events, exporter, places_in, records_in
from tests.services import programs
from tests.support.servers import ScriptedServer
from tests.support.service import HOLD_OPEN, Rig, Service
from tests.support.spans import agent, request, span, tool

MIB = 1 << 20
DROPPED = "trajeval.outbox.dropped"


def rig_for(folder, name, settings):
    retry = {"retry_on_failure": {"initial_interval": "1ms"}}
    return Rig(folder, exporters={name: settings | retry}, routes={"logs": [name], "traces": [name]})


def spans_in(requests):
    """Each with its resource and scope."""
    groups = ExportTraceServiceRequest.FromString(b"".join(requests)).resource_spans
    return [(each.resource, scope.scope, one) for each in groups for scope in each.scope_spans for one in scope.spans]


def points_in(requests):
    found = []
    for group in ExportMetricsServiceRequest.FromString(b"".join(requests)).resource_metrics:
        for metric in (metric for scope in group.scope_metrics for metric in scope.metrics):
            data = getattr(metric, metric.WhichOneof("data"))
            kind = (metric.name, metric.unit, getattr(data, "aggregation_temporality", None))
            found += [(*kind, point) for point in data.data_points]
    return found


@pytest.mark.parametrize("seed", range(10))
def test_pieces_hold_every_span_in_order_with_its_resource_and_scope(seed):
    chance = random.Random(seed)

    def some_spans():
        sizes = chance.choices([0, 100, 300, 5000], k=chance.randint(1, 20))
        return [span(number, None, "x" * size, scope=chance.choice("ab")) for number, size in enumerate(sizes, 1)]

    whole = b"".join(request(*some_spans(), service=name) for name in "abc"[: chance.randint(1, 3)])
    divided = pieces("traces", whole, 1000)
    assert spans_in(divided) == spans_in([whole])
    assert all(len(piece) <= 1000 or len(spans_in([piece])) == 1 for piece in divided)


def test_a_huge_resource_is_not_copied_for_each_span():
    whole = request(*(span(number, None, "a") for number in range(1, 100)), service="x" * MIB)
    assert pieces("traces", whole, 1000) == [whole]
    assert halves("logs", b"\x0a\xff") == []


def test_items_are_under_the_limit_for_each_exporter(tmp_path):
    config = Rig(tmp_path, exporters={"debug": {}}, routes={"logs": ["file/events", "debug"]}).config
    items = items_for(config, "logs", events(*[MIB] * 7))
    assert max(len(item.payload) for item in items) <= REQUEST_SIZE
    for channel in ("logs:file/events", "logs:debug"):
        assert places_in(item.payload for item in items if item.channel == channel) == [*range(7)]


async def test_an_oversized_item_that_an_earlier_release_stored(tmp_path):
    with GrpcBackend() as backend:
        rig = rig_for(tmp_path, "otlp_grpc", backend.settings)
        rig.state.commit([OutboxItem("logs:otlp_grpc", events(MIB, MIB, 5 * MIB, MIB, MIB, MIB))])
        rig.restart()
        await empty_outbox(rig)
    assert places_in(backend.taken["logs"]) == [0, 1, 3, 4, 5]
    assert rig.total(DROPPED) == rig.total(DROPPED, reason="too_large") == 1


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [(413, b"", "too_large"), (400, b"http: request body too large", "too_large"), (400, b"no", "rejected")],
)
async def test_only_the_record_that_is_refused_is_lost(tmp_path, status, body, reason):
    with ScriptedServer(lambda _, sent: (status, body) if len(sent) > 2000 else (200, b"")) as backend:
        rig = rig_for(tmp_path, "otlp_http", {"endpoint": backend.url})
        batches = [events(10), events(3000), events(600, 3000, 600, 600, 600, 3000), events(10)]
        rig.state.commit([item for batch in batches for item in items_for(rig.config, "logs", batch)])
        await empty_outbox(rig)
    assert places_in(sent for *_, sent in backend.requests if len(sent) <= 2000) == [0, 0, 2, 3, 4, 0]
    assert rig.total(DROPPED) == rig.total(DROPPED, reason=reason) == 3


async def test_a_refusal_that_no_record_caused_divides_nothing(tmp_path):
    with ScriptedServer(lambda *_: (401, b"")) as backend:
        rig = rig_for(tmp_path, "otlp_http", {"endpoint": backend.url})
        rig.state.commit(items_for(rig.config, "logs", events(*[10] * 50)))
        await empty_outbox(rig)
    assert (len(backend.requests), rig.total(DROPPED, reason="rejected")) == (1, 1)


async def test_an_outage_and_a_restart_between_pieces_repeat_and_reorder_nothing(tmp_path):
    refusals = []

    def down_after_one(_, context):
        if backend.taken["logs"]:
            refusals.append(1)
            context.abort(grpc.StatusCode.UNAVAILABLE, "restarting")

    with GrpcBackend(2000, down_after_one) as backend:
        rig = rig_for(tmp_path, "otlp_grpc", backend.settings)
        rig.state.commit([OutboxItem("logs:otlp_grpc", batch) for batch in (events(*[700] * 8), events(10))])
        await empty_outbox(rig, until=lambda: len(refusals) > 1)
        size = rig.state.channels["logs:otlp_grpc"].size
        rig.restart()
        assert rig.state.channels["logs:otlp_grpc"].size == size
        backend.reply = lambda *_: None
        await empty_outbox(rig)
    assert places_in(backend.taken["logs"]) == [*range(8), 0]
    assert rig.total(DROPPED) == 0


async def test_one_metric_s_points_are_divided(tmp_path):
    metrics = Rig(tmp_path).metrics
    for number in range(40):
        metrics.count(metric_names.OUTBOX_SENT, f"{number:0200}")
    with GrpcBackend(3000) as backend:
        async with exporter(tmp_path, "otlp_grpc", backend.settings) as sending:
            await push_metrics("otlp_grpc", sending, RetrySettings(), metrics)

    def sent(requests):
        points = (each for each in points_in(requests) if each[0] == metric_names.OUTBOX_SENT.name)
        return [(*kind, point.attributes, point.as_int) for *kind, point in points]

    assert len(sent(backend.taken["metrics"])) == 40
    assert sent(backend.taken["metrics"]) == sent([metrics.snapshot().SerializeToString()])


@pytest.mark.services
@pytest.mark.timeout(900)
@pytest.mark.parametrize("compression", ["gzip", "none"])
@pytest.mark.parametrize("protocol", ["grpc", "http"])
async def test_the_real_collector_s_refusals(collector_binary, tmp_path, protocol, compression):
    limit = {"grpc": {"max_recv_msg_size_mib": 1}, "http": {"max_request_body_size": MIB}}[protocol]
    config = {
        "receivers": {"otlp": {"protocols": {protocol: {"endpoint": "${env:COLLECTOR_OTLP}", **limit}}}},
        "exporters": {"file": {"path": "taken.jsonl"}},
        "service": {"pipelines": {"logs": {"receivers": ["otlp"], "exporters": ["file"]}}},
    }
    (tmp_path / "collector.yaml").write_text(json.dumps(config))
    with programs.Collector(tmp_path / "collector", tmp_path / "collector.yaml", {}) as collector:
        settings = {"endpoint": f"http://{collector.address}", "compression": compression, "timeout": "60s"}
        rig = rig_for(tmp_path, f"otlp_{protocol}", settings)
        rig.state.commit(items_for(rig.config, "logs", events(*[MIB // 3] * 8, 30 * MIB, 10)))
        await empty_outbox(rig)
        collector.stop()
    lines = (collector.folder / "taken.jsonl").read_text().splitlines()
    scopes = [scope for line in lines for group in json.loads(line)["resourceLogs"] for scope in group["scopeLogs"]]
    assert [int(record["eventName"]) for scope in scopes for record in scope["logRecords"]] == [*range(8), 9]
    assert rig.total(DROPPED) == rig.total(DROPPED, reason="too_large") == 1


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_sigterm_with_thousands_of_whole_runs_open(tmp_path):
    runs, named = 4000, {"gen_ai.conversation.id": "c" * 200}
    with GrpcBackend() as backend:
        options = {"assembly": HOLD_OPEN, "shutdown_timeout": "8m", "verdict_spans": True}
        routes = {"logs": ["otlp_grpc"], "traces": ["otlp_grpc"], "metrics": ["otlp_grpc", "prometheus"]}
        with Service(tmp_path, exporters={"otlp_grpc": backend.settings}, routes=routes, **options) as service:
            for trace in range(1, runs + 1, 500):
                roots = [agent(1, None, "faq_agent", named, trace=each) for each in range(trace, trace + 500)]
                calls = [tool(2, 1, "issue_refund", {}, trace=each) for each in range(trace, trace + 500)]
                service.grpc(request(*roots, *calls))
            # This run's own trace cannot go whole, and one span of it cannot go at all.
            results = ["x" * 2 * MIB] * 3 + ["x" * 5 * MIB]
            calls = [tool(at, 1, "issue_refund", {}, each, trace=runs + 1) for at, each in enumerate(results, 2)]
            service.grpc(request(agent(1, None, "faq_agent", trace=runs + 1), *calls))
            service.process.terminate()
            assert service.process.wait(500) == 0

    assert sum(map(len, backend.taken["logs"])) > 4 * MIB
    records = records_in(backend.taken["logs"])
    for name in ("trajectory.checks", "unauthorised_tool"):
        found = [each.trace_id for each in records if each.attributes[0].value.string_value == name]
        assert sorted(map(int.from_bytes, found)) == [*range(1, runs + 2)]
    assert len(spans_in(backend.taken["trace"])) == 3 * runs + 5  # with the verdict spans
    assert service.log.count("dropping data") == 1
    checked = [point.as_int for name, *_, point in points_in(backend.taken["metrics"]) if name == "trajectory.runs"]
    assert max(checked) == runs + 1
