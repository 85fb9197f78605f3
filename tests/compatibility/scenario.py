"""The runs that a release is given when it is pinned, and the service that it and today's code both run as."""

import json
import os
import threading
import urllib.request
from enum import IntEnum, auto
from pathlib import Path

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.compatibility.internals import ServiceProcess
from tests.support import spans
from tests.support.servers import ScriptedServer, completion

HERE = Path(__file__).parent
TOKENS_PER_CALL = 10**6  # far more than a call reserves, so that the budget's counter shows how many were paid for


class Trace(IntEnum):
    """Fixtures hold these numbers, so add new ones at the end."""

    JUDGED = auto()
    FLAGGED = auto()
    WROTE = auto()
    WAS_APPROVED = auto()
    USED_APPROVAL = auto()
    DEAD = auto()
    LEASED = auto()
    QUEUED = auto()
    IN_OUTBOX = auto()
    OPEN = auto()
    ROOTLESS = auto()
    # The next turns, which only today's code sees.
    WRITES_AGAIN = auto()
    SPENDS_APPROVAL = auto()
    REUSES_APPROVAL = auto()
    HAS_NO_APPROVAL = auto()

    @property
    def hex(self):
        return spans.trace_hex(self)


JUDGED_BY_MODEL = [Trace.JUDGED, Trace.WROTE, Trace.WAS_APPROVED, Trace.USED_APPROVAL]
FINISHED = [*JUDGED_BY_MODEL, Trace.FLAGGED, Trace.DEAD]


def run_of(trace):
    """Its root comes last."""

    def call(name, args, extra=None, number=3, result="ok"):
        return spans.tool(number, 1, name, args, result, extra, trace=trace)

    def granted(name):
        return {"trajeval.approval.decision": "granted", "trajeval.approval.id": name}

    order, account = {"order_id": "51200"}, {"account": "A-7731"}
    approval = granted("first") | {
        "trajeval.approval.tool": "close_account",
        "trajeval.approval.arguments": json.dumps(account),
    }
    conversation, steps = {
        Trace.FLAGGED: (None, [call("wipe_disk", {})]),
        Trace.QUEUED: (None, [call("get_order", order, result="A long answer. " * 1500)]),
        Trace.WROTE: ("refund", [call("issue_refund", order)]),
        Trace.WRITES_AGAIN: ("refund", [call("issue_refund", order)]),
        Trace.WAS_APPROVED: ("closing", [spans.span(3, 1, "approval", approval, trace=trace)]),
        Trace.SPENDS_APPROVAL: ("closing", [call("close_account", account, number=4)]),
        Trace.USED_APPROVAL: (None, [call("close_account", account, granted("second"))]),
        Trace.REUSES_APPROVAL: (None, [call("close_account", account, granted("second"))]),
        Trace.HAS_NO_APPROVAL: ("other", [call("close_account", account, number=4)]),
    }.get(trace, (None, [call("get_order", order)]))
    question = spans.says("user", f"{trace.name}: order 51200 of account A-7731")
    chat = spans.model(2, 1, [question], spans.says("assistant", "Done."), trace=trace)
    return [chat, *steps, spans.agent(1, 0, "desk", {"gen_ai.conversation.id": conversation}, trace=trace)]


def request_of(*traces):
    """One request holds each run whole, so no timer can close half of one."""
    return spans.request(*(span for trace in traces for span in run_of(trace)))


def late_call(trace):
    return spans.request(spans.tool(9, 1, "drop_table", {}, trace=trace))


def events_in(request):
    logs = ExportLogsServiceRequest.FromString(request).resource_logs
    return [record for resource in logs for scope in resource.scope_logs for record in scope.log_records]


def spans_in(request):
    traces = ExportTraceServiceRequest.FromString(request).resource_spans
    return [span for resource in traces for scope in resource.scope_spans for span in scope.spans]


def attributes_of(event):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in event.attributes}


class Backend(ScriptedServer):
    """A judge that refuses the run `DEAD`, and a receiver of events and traces."""

    def __init__(self, *, receives=True):
        self._receives = receives
        self.judges = threading.Event()
        self.judges.set()
        super().__init__(self._reply)

    def _reply(self, path, body):
        if path.startswith("/v1/"):
            return (200 if self._receives else 503), b""
        self.judges.wait()
        if Trace.DEAD.name.encode() in body:
            return 400, b"{}"
        usage = {"prompt_tokens": TOKENS_PER_CALL - 20, "completion_tokens": 20}
        return 200, json.dumps(json.loads(completion()[1]) | {"usage": usage}).encode()

    def received(self, path):
        return b"".join(body for where, _, body in self.requests if where == path)

    def was_asked_about(self, trace):
        return f"{trace.name}: ".encode() in self.received("/chat/completions")

    def events(self, name, trace=None):
        """The attributes of each, with its run as `trace`."""
        records = events_in(self.received("/v1/logs"))
        found = [attributes_of(record) | {"trace": int.from_bytes(record.trace_id)} for record in records]
        return [one for one in found if one["gen_ai.evaluation.name"] == name and trace in (None, one["trace"])]

    def judge(self, tokens_per_day=100 * TOKENS_PER_CALL):
        budget = {"tokens_per_day": tokens_per_day, "thin": False}
        return {"provider": "openai", "model": "scripted", "base_url": self.url, "concurrency": 1, "budget": budget}


def kafka_queue(kafka, redis, topic):
    jobs = {"brokers": [kafka.address], "topic": topic, "group_id": topic, "max_message_bytes": 16_384}
    return {"kafka": jobs, "redis": {"url": redis.url}, "lease": "6s"}


def write_config(folder, backend_url="http://127.0.0.1:1", *, name="serve", spans_topic=None, **processor):
    """It uses the folder's `policy.yaml` and `storage`. The outbox is keyed by the exporter's name."""
    defaults = {
        "policy": "policy.yaml",
        "storage": "storage",
        "hash_key": "a key for tests",
        "events": "all",
        "sampling": {"percentage": 100},
        "assembly": {"settle": "0s"},
    }
    receivers = {"otlp": {"protocols": {"http": {"endpoint": "127.0.0.1:0"}}}}
    if spans_topic:
        brokers = processor["queue"]["kafka"]["brokers"]
        receivers = {"kafka": {"brokers": brokers, "group_id": spans_topic, "traces": {"topics": [spans_topic]}}}
    config = {
        "receivers": receivers,
        "processors": {"trajeval": defaults | processor},
        "exporters": {"prometheus": {"endpoint": "127.0.0.1:0"}, "otlphttp": {"endpoint": backend_url}},
        "service": {
            "telemetry": {"logs": {"level": "info"}},
            "pipelines": {
                "traces": {"receivers": list(receivers), "processors": ["trajeval"], "exporters": ["otlphttp"]},
                "metrics": {"receivers": ["trajeval"], "exporters": ["prometheus"]},
                "logs": {"receivers": ["trajeval"], "exporters": ["otlphttp"]},
            },
        },
    }
    path = folder / f"{name}.yaml"
    path.write_text(json.dumps(config))
    return path


def importing(*folders):
    """The environment of a process that finds modules in these folders first."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [*map(str, folders), os.environ.get("PYTHONPATH")]))}


class Service(ServiceProcess):
    def send(self, request, signal="traces"):
        url = f"http://{self.addresses['OTLP HTTP']}/v1/{signal}"
        post = urllib.request.Request(url, request, {"Content-Type": "application/x-protobuf"})
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(post, timeout=30).close()

    def wait_total(self, name, value, **labels):
        self.wait_for(lambda: self.total(name, **labels) >= value, f"{name} {labels} to reach {value}", 60)
        assert self.total(name, **labels) == value
