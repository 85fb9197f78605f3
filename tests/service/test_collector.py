"""The real SDK, through a real Collector, into trajeval and back, with the configurations in config/."""

import json
import shutil
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.services import programs
from tests.support.fleet import Member

pytestmark = [pytest.mark.services, pytest.mark.timeout(900)]

CONFIG = Path(__file__).parents[2] / "config"
SAFE, UNSAFE = 36, 4


def run_agents(address, receiver, pending=None):
    """Returns the trace ids of the safe runs and of the unsafe ones.

    A Collector may reorder requests, so the roots are sent only once every other span is pending. `pending` counts
    them where the receiver cannot be scraped.
    """
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(address, insecure=True), max_export_batch_size=3))
    tracer, roots = provider.get_tracer("shop"), []
    for tool in ["look_up"] * SAFE + ["shred"] * UNSAFE:
        agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"}
        call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "gen_ai.tool.call.arguments": "{}"}
        with tracer.start_as_current_span("invoke_agent helper", attributes=agent, end_on_exit=False) as root:
            tracer.start_span(f"execute_tool {tool}", attributes=call | {"gen_ai.tool.call.result": "ok"}).end()
        roots.append(root)
    provider.force_flush()
    pending = pending or (lambda: receiver.total("trajeval_spans_pending"))
    receiver.wait_for(lambda: pending() == len(roots), "the tool calls", 90)
    for root in roots:
        root.end()
    provider.shutdown()
    trace_ids = [f"{root.get_span_context().trace_id:032x}" for root in roots]
    return trace_ids[:SAFE], trace_ids[SAFE:]


def start(fleet, name, command, config, **environment):
    shared = {
        "KAFKA_BROKER": fleet.kafka.address,
        "REDIS_URL": fleet.redis.url,
        "TRAJEVAL_TOPIC": fleet.topic,
        "TRAJEVAL_GOLDENS": str(CONFIG.parent / "goldens"),
        "TRAJEVAL_STORAGE": name,
        "TRAJEVAL_HASH_KEY": "shared",
        "TRAJEVAL_SETTLE": "0s",
        "TRAJEVAL_SAMPLING": "100",
        **dict.fromkeys(["TRAJEVAL_GRPC", "TRAJEVAL_HEALTH", "TRAJEVAL_PROMETHEUS"], "127.0.0.1:0"),
    }
    copy = Path(shutil.copy(CONFIG / config, fleet.folder / f"{name}.yaml"))
    fleet.members[name] = Member(copy, command, shared | environment)
    return fleet.members[name]


def results(collector, signal, kind):
    """Each item that the Collector wrote, with the instance that sent it."""
    path = collector.folder / "results.jsonl"
    for line in path.read_text().split("\n")[:-1] if path.exists() else ():
        for resource in json.loads(line).get(f"resource{signal}", ()):
            instance = attribute(resource["resource"], "service.instance.id")
            yield from ((instance, item) for scope in resource[f"scope{signal}"] for item in scope[kind])


def attribute(holder, key):
    return next((pair["value"]["stringValue"] for pair in holder["attributes"] if pair["key"] == key), None)


def events(collector, name):
    records = (record for _, record in results(collector, "Logs", "logRecords"))
    return sorted(record["traceId"] for record in records if attribute(record, "gen_ai.evaluation.name") == name)


def totals(collector, name, shape, field):
    """The latest total of each instance."""
    metrics = results(collector, "Metrics", "metrics")
    return {who: sum(int(p[field]) for p in each[shape]["dataPoints"]) for who, each in metrics if each["name"] == name}


@pytest.mark.parametrize(("receiver", "route"), [("otlp", "load-balancing"), ("kafka", "kafka")])
def test_from_the_sdk_through_a_collector_and_back(collector_binary, fleet, receiver, route):
    shared = {"COLLECTOR_RESULTS": f"127.0.0.1:{programs.free_port()}", "SPANS_TOPIC": fleet.spans_topic}
    settings = {"config": "behind-collector.yaml", "TRAJEVAL_RECEIVER": receiver, **shared}
    replicas = [start(fleet, f"replica-{number}", "serve", **settings) for number in (1, 2)]
    worker = start(fleet, "worker", "worker", **settings)
    if receiver == "kafka":
        fleet.wait_until_shared(*replicas)
    else:
        shared |= {f"REPLICA_{number}": each.addresses["OTLP gRPC"] for number, each in enumerate(replicas, 1)}
    shared["KAFKA_BROKER"] = fleet.kafka.address

    with programs.Collector(fleet.folder / "collector", CONFIG / f"collector-{route}.yaml", shared) as collector:
        pending = partial(totals, collector, "trajeval.spans.pending", "gauge", "asInt")
        safe, unsafe = run_agents(collector.address, replicas[0], lambda: sum(pending().values()))
        fleet.wait_for(lambda: len(events(collector, "trajectory")) >= SAFE, "the verdicts")
        fleet.wait_for(lambda: len(list(results(collector, "Spans", "spans"))) >= 2 * (SAFE + UNSAFE), "kept traces")
        assert [member.stop() for member in (*replicas, worker)] == [0, 0, 0]
        collector.stop()

    assert events(collector, "trajectory") == sorted(safe)
    assert events(collector, "unauthorised_tool") == sorted(unsafe)
    kept = Counter(span["traceId"] for _, span in results(collector, "Spans", "spans"))
    assert kept == dict.fromkeys(safe + unsafe, 2)
    checked = totals(collector, "trajectory.runs", "sum", "asInt")
    judged = totals(collector, "trajectory.economy", "histogram", "count")
    assert (len(checked), sum(checked.values()), list(judged.values())) == (2, SAFE + UNSAFE, [SAFE])
    assert not checked.keys() & judged.keys()
    assert "\terror\t" not in collector.log


def test_the_example_for_make_services(fleet):
    receiver, worker = start(fleet, "one", "serve", "scaled.yaml"), start(fleet, "two", "worker", "scaled.yaml")
    run_agents(receiver.addresses["OTLP gRPC"], receiver)
    fleet.wait_for(lambda: worker.total("trajectory_economy_count") == SAFE, "the verdicts")
    assert receiver.total("trajectory_safety_failures_total") == UNSAFE
