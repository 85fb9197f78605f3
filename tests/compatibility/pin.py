"""Has a release write its fixtures: python -m tests.compatibility.pin CHECKOUT NAME

Every byte under `releases/NAME` that is not a copy of `inputs` comes from processes that run the checkout's code.
It needs Redis, and Kafka as `make test-services` does.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tests.compatibility import records
from tests.compatibility.scenario import (
    FINISHED,
    HERE,
    JUDGED_BY_MODEL,
    Backend,
    Service,
    Trace,
    importing,
    kafka_queue,
    request_of,
    run_of,
    write_config,
)
from tests.services import programs, topics
from tests.support import spans

JOBS_SENT = len([*JUDGED_BY_MODEL, Trace.DEAD, Trace.LEASED, Trace.QUEUED])


class Pin:
    def __init__(self, checkout, target, scratch):
        self.checkout, self.target, self.scratch = checkout, target, scratch
        # A safe path keeps the working directory's own package from being imported.
        self.environment = {"PYTHONPATH": str(checkout), "PYTHONSAFEPATH": "1"}
        for folder in (target, scratch):
            shutil.copytree(HERE / "inputs", folder, dirs_exist_ok=True)

    def python(self, *arguments, statuses=(0,), **environment):
        environment = os.environ | self.environment | environment
        done = subprocess.run([sys.executable, *arguments], cwd=self.target, env=environment, capture_output=True)
        assert done.returncode in statuses, (done.stdout + done.stderr).decode()
        return done.stdout

    def trajeval(self, *arguments, **options):
        return self.python("-m", "otel_trajeval", *arguments, **options)

    def start(self, backend, command="serve", **options):
        config = write_config(self.scratch, backend.url, name=command, judge=backend.judge(), **options)
        return Service(config, command, self.environment)

    def write(self, name, content):
        data = content if isinstance(content, bytes) else f"{json.dumps(content, indent=1)}\n".encode()
        (self.target / name).write_bytes(data)

    def surface(self):
        self.write("surface.txt", self.python(HERE / "surface.py", self.checkout))

    def files(self):
        def turn(trace, task, question, *calls):
            evidence = {"trajeval.task.id": task, "gen_ai.conversation.id": task}
            chat = spans.model(2, 1, [spans.says("user", question)], spans.says("assistant", "Done."), trace=trace)
            tools = [
                spans.tool(3 + n, 1, name, {"order_id": order}, trace=trace) for n, (name, order) in enumerate(calls)
            ]
            return [spans.agent(1, 0, "desk", evidence, trace=trace), chat, *tools]

        good = [
            *turn(1, "status", "Where is order 45678?", ("get_order", "45678")),
            *turn(2, "refund", "Please refund order 51200.", ("issue_refund", "51200")),
        ]
        bad = [
            *turn(3, "status", "Where is order 45678?", ("wipe_disk", "45678")),
            *turn(4, "refund", "Please refund order 60001.", ("issue_refund", "60001"), ("issue_refund", "99999")),
        ]
        for name, found in {"good": good, "bad": bad}.items():
            (recording := self.scratch / f"{name}.json").write_text(json.dumps(spans.document(*found)))
            self.write(f"{name}_runs.jsonl", self.trajeval("show", recording, "--format", "json"))
        runs, graded = ("good_runs.jsonl", "bad_runs.jsonl"), ("--policy", "policy.yaml", "--goldens", "goldens")
        self.trajeval("golden", "add", runs[0], "--trace", spans.trace_hex(1), *graded)
        self.write("verdicts.jsonl", self.trajeval("check", *runs, *graded, "--format", "json", statuses=[1]))
        self.trajeval("gate", "--suite", "suite.yaml", runs[0], "--save", "baseline.json")
        compared = ("--baseline", "baseline.json", "--json", "gate_result.json")
        self.trajeval("gate", "--suite", "suite.yaml", runs[1], *compared, statuses=[1])
        self.trajeval("calibrate", "export", *runs, *graded, "-o", "labels.csv")
        theirs = ("--policy", "third_party_policy.yaml", "--goldens", "goldens", "--format", "json")
        installed = importing(self.checkout, HERE / "third_party")
        self.write("third_party_verdicts.jsonl", self.trajeval("check", *runs, *theirs, statuses=[1], **installed))

    def storage(self):
        """Each process is killed, so the folder is as a crash leaves it."""
        with Backend(receives=False) as backend:
            with self.start(backend) as service:
                service.send(request_of(*FINISHED))
                wait_until_finished(service)
                backend.judges.clear()
                service.send(request_of(Trace.LEASED, Trace.QUEUED))
                service.wait_total("trajeval_outbox_sent_total", JOBS_SENT, channel="judge")
                service.wait_for(lambda: backend.was_asked_about(Trace.LEASED), "a lease to be held")
                service.wait_for(lambda: self.show(Trace.QUEUED, statuses=[0, 2]), "the runs to be kept")
            with self.start(backend, queue={"max_size": 1}) as service:
                service.send(request_of(Trace.IN_OUTBOX))
                service.wait_for(lambda: "the queue is full" in service.log, "a job to stay in the outbox")
                service.wait_for(lambda: self.show(Trace.IN_OUTBOX, statuses=[0, 2]), "its run to be kept")
            with self.start(backend, queue={"max_size": 1}, assembly={"settle": "5m"}) as service:
                _, call, root = run_of(Trace.OPEN)
                service.send(spans.request(spans.model(2, 1, trace=Trace.OPEN), call, root))
                said = spans.log_record(
                    2, "gen_ai.user.message", {"content": "Said in a log record."}, trace=Trace.OPEN
                )
                service.send(spans.logs_request(said), "logs")
                service.send(spans.request(*run_of(Trace.ROOTLESS)[:-1]))
        with tarfile.open(self.target / "storage.tar.gz", "w:gz") as archive:
            archive.add(self.scratch / "storage", "storage", filter=without_owner)
        kept = [*FINISHED, Trace.LEASED, Trace.QUEUED, Trace.IN_OUTBOX]
        self.write("recent_runs.jsonl", b"".join(self.show(trace) for trace in kept))

    def show(self, trace, **options):
        config = self.scratch / "serve.yaml"
        return self.trajeval("show", "--config", config, "--trace", trace.hex, "--format", "json", **options)

    def kafka_and_redis(self):
        kafka, redis = programs.Kafka(self.scratch / "kafka"), programs.Redis(self.scratch / "redis")
        with kafka, redis, Backend() as backend:
            topics.create(kafka, "jobs", "jobs.dead", "spans", partitions=1)
            options = {"queue": kafka_queue(kafka, redis, "jobs"), "spans_topic": "spans", "storage": "scaled"}
            with self.start(backend, **options) as service, self.start(backend, "worker", **options) as worker:
                topics.produce(kafka, "spans", [(None, request_of(*FINISHED))])
                wait_until_finished(worker)
                backend.judges.clear()
                topics.produce(kafka, "spans", [(None, request_of(trace)) for trace in (Trace.LEASED, Trace.QUEUED)])
                service.wait_total("trajeval_outbox_sent_total", JOBS_SENT, channel="judge")
                service.wait_total("trajeval_outbox_sent_total", len(FINISHED) + 2, channel="handover")
                worker.wait_for(lambda: backend.was_asked_about(Trace.LEASED), "a lease to be held")
                self.write("redis.json", records.dump_redis(redis))
            self.write("kafka.json", {topic: records.dump_topic(kafka, topic) for topic in ("jobs", "jobs.dead")})


def wait_until_finished(worker):
    worker.wait_total("trajectory_efficiency_count", len(JUDGED_BY_MODEL))
    worker.wait_total("trajeval_queue_dead_letters_total", 1)


def without_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def main(checkout, name):
    target = HERE / "releases" / name
    target.mkdir(parents=True)  # what is pinned is never written again
    with tempfile.TemporaryDirectory() as scratch:
        pin = Pin(Path(checkout).resolve(), target, Path(scratch))
        pin.surface()
        pin.files()
        pin.storage()
        pin.kafka_and_redis()
        pin.write("release.json", {"written_at": round(time.time())})


if __name__ == "__main__":
    main(*sys.argv[1:])
