"""The service under test: as a real process, or its processor alone under a clock that the test sets."""

import http.client
import json
from concurrent.futures import Future
from contextlib import closing

import grpc
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from otel_trajeval.config.loading import load_config
from otel_trajeval.demo.process import ServiceProcess
from otel_trajeval.otlp import split
from otel_trajeval.queues.job import decode_job
from otel_trajeval.service.checkers.checker import Checker
from otel_trajeval.service.history_writer import HistoryWriter
from otel_trajeval.service.outbox import JUDGE_CHANNEL, channels_of
from otel_trajeval.service.outputs import build_outputs
from otel_trajeval.service.pipeline.processor import Processor
from otel_trajeval.storage.ledger import SqliteLedger
from otel_trajeval.storage.state import State
from otel_trajeval.storage.strikes import Strikes
from otel_trajeval.telemetry.metrics import Metrics, own_resource
from otel_trajeval.telemetry.run_metrics import RunMetrics
from tests.support.recordings import DESK_POLICY

EXPORT_TRACES = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"

# A real process gets one of these as its `assembly`, so that no verdict depends on how fast the machine is.
# A run closes once its tree is whole: send it in one request, or send its root last.
CLOSE_WHOLE = {"settle": "0s"}
# No run closes before SIGTERM, or a restart with another of these.
HOLD_OPEN = {"settle": "1h", "idle_timeout": "1h"}
# Every run closes with the spans that it has: those of one request, or those in the journal.
CLOSE_ALL = {"settle": "0s", "idle_timeout": "0s"}


def write_config(
    folder, *, policy=DESK_POLICY, protocols=None, exporters=None, routes=None, limiter=None, health=False, **processor
):
    """Free ports, with events going to events.jsonl and kept traces to kept.pb."""
    (folder / "policy.yaml").write_text(policy if isinstance(policy, str) else json.dumps(policy))
    protocols = {name: {"endpoint": "127.0.0.1:0", **(protocols or {}).get(name, {})} for name in ("grpc", "http")}
    routes = {"traces": ["file/kept"], "metrics": ["prometheus"], "logs": ["file/events"], **(routes or {})}
    config = {
        "receivers": {"otlp": {"protocols": protocols}},
        "processors": {"trajeval": {"policy": "policy.yaml", "events": "all", **processor}},
        "exporters": {
            "prometheus": {"endpoint": "127.0.0.1:0"},
            "file/events": {"path": "events.jsonl"},
            "file/kept": {"path": "kept.pb", "format": "proto"},
            **(exporters or {}),
        },
        "service": {
            "pipelines": {
                "traces": {"receivers": ["otlp"], "processors": ["trajeval"], "exporters": routes["traces"]},
                "metrics": {"receivers": ["trajeval"], "exporters": routes["metrics"]},
                "logs": {"receivers": ["trajeval"], "exporters": routes["logs"]},
            }
        },
    }
    if limiter:
        config["processors"]["memory_limiter"] = limiter
        config["service"]["pipelines"]["traces"]["processors"].insert(0, "memory_limiter")
    if health:
        config["extensions"] = {"health_check": {"endpoint": "127.0.0.1:0"}}
        config["service"]["extensions"] = ["health_check"]
    path = folder / "config.yaml"
    path.write_text(json.dumps(config))
    return path


def export(address, payload, method=EXPORT_TRACES, compression=None, timeout=30):
    with grpc.insecure_channel(address) as channel:
        return channel.unary_unary(method)(payload, timeout=timeout, compression=compression)


def short_name(key):
    return key.removeprefix("gen_ai.evaluation.").removeprefix("score.")


class Service(ServiceProcess):
    def __init__(self, folder, **options):
        options = {"assembly": CLOSE_WHOLE, "sampling": {"percentage": 0}, **options}
        self.folder = folder
        super().__init__(write_config(folder, **options))

    def grpc(self, payload, method=EXPORT_TRACES, compression=None, timeout=30):
        return export(self.addresses["OTLP gRPC"], payload, method, compression, timeout)

    def post(self, body, content_type="application/x-protobuf", path="/v1/traces", **headers):
        connection = http.client.HTTPConnection(self.addresses["OTLP HTTP"], timeout=30)
        headers = {"Content-Type": content_type, **{key.replace("_", "-"): value for key, value in headers.items()}}
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def health(self, path):
        with closing(http.client.HTTPConnection(self.addresses["Health check"], timeout=30)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status

    def events(self, name=None, trace=None):
        found = []
        for line in (self.folder / "events.jsonl").read_text().split("\n")[:-1]:
            for resource in json.loads(line)["resourceLogs"]:
                for record in (record for scope in resource["scopeLogs"] for record in scope["logRecords"]):
                    fields = {
                        short_name(pair["key"]): next(iter(pair["value"].values())) for pair in record["attributes"]
                    }
                    found.append({"trace": record["traceId"], "span": record["spanId"], **fields})
        return [event for event in found if name in (None, event["name"]) and trace in (None, event["trace"])]

    def status_of(self, trace):
        return self.wait_for(lambda: self.events("trajectory.checks", trace), f"the verdict of {trace}")[0]["label"]

    def wait_total(self, name, value, **labels):
        self.wait_for(lambda: self.total(name, **labels) >= value, f"{name} {labels} to reach {value}")
        assert self.total(name, **labels) == value


class InlineCheckers:
    """Checks each batch at once, or when the test lets it."""

    def __init__(self, checker):
        self.checker, self.held, self.is_holding = checker, [], False

    def submit(self, traces, *, alone):
        self.held.append((traces, future := Future()))
        if not self.is_holding:
            self.release()
        return future

    def release(self):
        held, self.held, self.is_holding = self.held, [], False
        for traces, future in held:
            future.set_result(self.checker.check(traces))


class Rig:
    """The real processor, journal and outbox. Time moves only in `wait`."""

    def __init__(self, folder, **options):
        self.folder, self.now = folder, 0.0
        self.config = load_config(write_config(folder, **{"sampling": {"percentage": 0}, **options}))
        self.config.processor.storage.mkdir(exist_ok=True)
        self.restart()

    def restart(self):
        """As after kill -9: nothing is flushed first."""
        settings, resource = self.config.processor, own_resource()
        self.metrics = Metrics(
            resource, lambda: self.config.evaluator.policy, settings.metrics_expiration, lambda: self.now
        )
        self.state = State(settings.storage / "state.db", channels_of(self.config))
        ledger = SqliteLedger(settings.storage / "ledger.db")
        self.outputs = build_outputs(self.config, resource)
        self.checkers = InlineCheckers(Checker(self.config, ledger, self.outputs))
        self.strikes = Strikes(settings.storage / "strikes")
        self.processor = Processor(
            self.config, self.state, self.checkers, self.strikes, self.metrics, RunMetrics(self.metrics, []), self.now
        )

    def send(self, payload, signal="traces"):
        """Returns the refusal, if any."""
        [refusal] = self.processor.accept([split(signal, payload)], self.now)
        self.wait(0)
        return refusal

    def wait(self, seconds):
        self.now += seconds
        while self.processor.work(self.now):
            pass

    def total(self, name, **labels):
        total = 0
        for resource in self.metrics.snapshot().resource_metrics:
            for metric in (metric for scope in resource.scope_metrics for metric in scope.metrics):
                for point in getattr(metric, metric.WhichOneof("data")).data_points if metric.name == name else ():
                    if labels.items() <= {pair.key: pair.value.string_value for pair in point.attributes}.items():
                        total += point.as_int
        return total

    def write_history(self):
        """Until then, its rows are in the outbox."""
        settings = self.config.processor
        writer = HistoryWriter(settings, settings.storage, self.state, self.metrics)
        while not writer.flush():
            pass

    def outbox(self, channel):
        return [item.payload for item in self.state.oldest(channel, 1 << 30)]

    def jobs(self):
        return [decode_job(payload) for payload in self.outbox(JUDGE_CHANNEL)]

    def event_fields(self):
        request = ExportLogsServiceRequest.FromString(b"".join(self.outbox("logs:file/events")))
        found = []
        for resource in request.resource_logs:
            for record in (record for scope in resource.scope_logs for record in scope.log_records):
                fields = {short_name(pair.key): pair.value.string_value for pair in record.attributes}
                found.append({"trace": int.from_bytes(record.trace_id), **fields})
        return found

    def events(self):
        """Each as its trace's number, its name and its label."""
        return [(event["trace"], event["name"], event["label"]) for event in self.event_fields()]

    def verdicts(self):
        return [(trace, label) for trace, name, label in self.events() if name == "trajectory.checks"]

    def assert_every_span_is_accounted_for(self):
        parts = (self.total(f"trajeval.spans.{part}") for part in ("evaluated", "pending", "dropped"))
        assert self.total("trajeval.spans.received") == sum(parts) > 0
        assert self.total("trajeval.spans.dropped", reason="internal_error") == 0
