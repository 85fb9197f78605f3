"""Real `serve` and `worker` processes around one Kafka and one Redis."""

import json
import time
import urllib.error
import urllib.request
import uuid

import grpc

from otel_trajeval.demo.process import ServiceProcess
from tests.services import programs, topics
from tests.support import spans
from tests.support.outside import POLICY, run_of
from tests.support.service import CLOSE_WHOLE, EXPORT_TRACES


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


class Member(ServiceProcess):
    def health(self, path="/readyz"):
        """The problems that it reports."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            response = opener.open(f"http://{self.addresses['Health check']}{path}", timeout=30)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            problems = json.load(response)["problems"]
            assert response.status == (503 if problems else 200)
        return problems

    def send(self, *numbers, **options):
        whole = (span for number in numbers for part in run_of(number, **options) for span in part)
        self.export(spans.request(*whole))

    def export(self, request):
        with grpc.insecure_channel(self.addresses["OTLP gRPC"]) as channel:
            channel.unary_unary(EXPORT_TRACES)(request, timeout=30)

    @property
    def partitions(self):
        """Those of its latest assignment."""
        lines = [line for line in self.log.splitlines() if " INFO reading " in line]
        return {int(word.rpartition("/")[2]) for word in lines[-1].split(", ") if "/" in word} if lines else set()

    @property
    def complaints(self):
        return [line for line in self.log.splitlines() if " INFO " not in line]


class Fleet:
    def __init__(self, folder, kafka, redis, outside, partitions=4):
        self.folder, self.kafka, self.redis, self.outside = folder, kafka, redis, outside
        self.topic = uuid.uuid4().hex
        self.spans_topic = f"{self.topic}.spans"
        topics.create(kafka, self.topic, f"{self.topic}.dead", self.spans_topic, partitions=partitions)
        (folder / "policy.yaml").write_text(json.dumps(POLICY))
        self.members, self._ports = {}, {}
        self.changes = {}  # to the whole configuration

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for member in self.members.values():
            member.kill()

    def serve(self, name="receiver", intake="otlp", **processor):
        return self._start(name, "serve", self.config(name, intake, storage=name, **processor))

    def worker(self, name="worker", **processor):
        return self._start(name, "worker", self.config(name, "otlp", storage="workers", **processor))

    def config(self, name, intake="otlp", stall_timeout="10m", **processor):
        client = {"brokers": [self.kafka.address], "session_timeout": "6s"}
        queue = {"kafka": {**client, "topic": self.topic, "group_id": self.topic}, "redis": {"url": self.redis.url}}
        judge = {"provider": "openai", "model": "scripted", "base_url": self.outside.url, "retry_interval": "100ms"}
        defaults = {
            "policy": "policy.yaml",
            "hash_key": "shared",
            "assembly": CLOSE_WHOLE,
            "sampling": {"percentage": 100},
            "judge": judge,
            "queue": {**queue, "lease": "6s"},
        }
        port = self._ports.setdefault(name, programs.free_port())
        config = {
            "receivers": {
                "otlp": {"protocols": {"grpc": {"endpoint": f"127.0.0.1:{port}"}}},
                "kafka": {**client, "group_id": self.spans_topic, "traces": {"topics": [self.spans_topic]}},
            },
            "processors": {"trajeval": merged(defaults, processor)},
            "exporters": {"prometheus": {"endpoint": "127.0.0.1:0"}, "otlp_http": {"endpoint": self.outside.url}},
            "extensions": {
                "health_check": {"endpoint": "127.0.0.1:0", "stall_timeout": stall_timeout},
                "console": {"endpoint": "127.0.0.1:0"},
            },
            "service": {
                "extensions": ["health_check", "console"],
                "pipelines": {
                    "traces": {"receivers": [intake], "processors": ["trajeval"]},
                    "metrics": {"receivers": ["trajeval"], "exporters": ["prometheus"]},
                    "logs": {"receivers": ["trajeval"], "exporters": ["otlp_http"]},
                },
            },
        }
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps(merged(config, self.changes)))
        return path

    def wait_for(self, condition, what, timeout=90):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            if time.monotonic() > deadline:
                logs = "\n".join(f"--- {name}\n{member.log[-3000:]}" for name, member in self.members.items())
                raise AssertionError(f"gave up waiting for {what}\n{logs}")
            time.sleep(0.05)
        return result

    def wait_until_judged(self, *numbers):
        self.wait_for(lambda: all(number in self.outside.verdicts for number in numbers), "the verdicts")

    def wait_until_shared(self, *members):
        def is_shared():
            shares = [member.partitions for member in members]
            return all(shares) and sum(map(len, shares)) == len(set().union(*shares))

        self.wait_for(is_shared, "each to have partitions of its own")

    def wait_until_committed(self, records, group=None):
        def is_committed():
            return sum(topics.committed(self.kafka, group or self.topic).values()) == records

        self.wait_for(is_committed, f"{records} records to be committed")

    def _start(self, name, command, config):
        self.members[name] = Member(config, command)
        return self.members[name]
