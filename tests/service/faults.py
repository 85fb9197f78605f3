"""`make faults`: breaks each part of a fleet under load, and compares the verdicts with what was acknowledged."""

import argparse
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import grpc
from redis import Redis

from otel_trajeval.queues.queue import Unavailable
from tests.services import programs, tools, topics
from tests.support import spans
from tests.support.fleet import Fleet
from tests.support.outside import Outside, run_of

_BATCH = 50
_OUTAGE = 4  # seconds
_HELD_LEASES = """
local held = 0
for _, key in ipairs(redis.call('KEYS', 'trajeval:lease:*')) do held = held + math.min(redis.call('STRLEN', key), 1) end
return held"""


class Trial:
    def __init__(self, fleet, intake, processes, say):
        self._processes = processes
        self._fleet, self._outside, self._intake, self._say = fleet, fleet.outside, intake, say
        self.acknowledged, self.in_flight = set(), 0
        self._unleashed = threading.Event()

    def run(self, runs):
        faults = [self.kill_a_worker, self.kill_a_receiver, self.kill_the_broker, self.stop_redis, self.upset_the_judge]
        self._outside.delay = 0.05
        for name in ("receiver-0", "receiver-1", "worker-0", "worker-1"):
            self._start(name)
        self._fleet.wait_until_shared(*(self._fleet.members[f"worker-{number}"] for number in (0, 1)))
        for index, fault in enumerate(faults):
            self._under_load(fault, range(1 + runs * index // len(faults), 1 + runs * (index + 1) // len(faults)))
        self._settle()
        return self._counts()

    @contextmanager
    def kill_a_worker(self):
        self._fleet.members["worker-0"].kill()
        yield self._count_leases()
        self._start("worker-0")

    @contextmanager
    def kill_a_receiver(self):
        self._fleet.members["receiver-0"].kill()
        yield self._count_leases()
        self._start("receiver-0")

    @contextmanager
    def kill_the_broker(self):
        self._fleet.kafka.kill()
        yield self._count_leases()
        self._fleet.kafka.start()

    @contextmanager
    def stop_redis(self):
        in_flight = self._count_leases()
        self._fleet.redis.stop()
        yield in_flight
        self._fleet.redis.start()

    @contextmanager
    def upset_the_judge(self):
        self._outside.delay, self._outside.failure_rate = 1, 0.5
        yield self._count_leases()
        self._outside.delay, self._outside.failure_rate = 0.05, 0

    def _under_load(self, fault, numbers):
        """The fault strikes a third of the way through its runs, while some are open, queued and being judged."""
        verdicts, third = self._outside.verdicts, len(numbers) // 3
        self._unleashed.clear()
        sender = threading.Thread(target=self._send, args=(numbers, third), daemon=True)
        sender.start()
        self._fleet.wait_for(
            lambda: len(verdicts) >= numbers.start + third and self._outside.in_flight, "verdicts to flow", 600
        )
        with fault() as in_flight:
            self._unleashed.set()
            self.in_flight += in_flight
            name = fault.__name__.replace("_", " ")
            self._say(f"{name}: {len(self.acknowledged)} acknowledged, {len(verdicts)} judged, {in_flight} in flight")
            time.sleep(_OUTAGE)
        self._fleet.wait_for(lambda: not sender.is_alive(), "the runs to be acknowledged", 600)

    def _send(self, numbers, lead):
        """Each request ends some runs and begins the next, so that there are always runs that lack their root."""
        batches = [numbers[start : start + _BATCH] for start in range(0, len(numbers), _BATCH)]
        for ending, beginning in zip([(), *batches], [*batches, ()], strict=True):
            while ending and ending[0] > len(self._outside.verdicts) + lead + _BATCH and not self._unleashed.wait(0.01):
                pass
            parts = [(number, run_of(number)[1]) for number in ending]
            self._deliver(parts + [(number, run_of(number)[0]) for number in beginning])
            self.acknowledged.update(ending)

    def _deliver(self, parts):
        """As a Collector does: by trace id, and again until it is acknowledged."""
        if self._intake == "kafka":
            records = [(spans.trace_hex(number).encode(), spans.request(*part)) for number, part in parts]
            return _insist(lambda: topics.produce(self._fleet.kafka, self._fleet.spans_topic, records))
        for replica in (0, 1):
            request = spans.request(*(span for number, part in parts if number % 2 == replica for span in part))
            _insist(lambda name=f"receiver-{replica}", data=request: self._fleet.members[name].export(data))
        return None

    def _start(self, name):
        if name.startswith("worker"):
            self._fleet.worker(name, judge={"concurrency": 32, "max_attempts": 20})
        else:
            # Roots come last, so no verdict depends on this. It leaves whole runs open when a fault strikes.
            self._fleet.serve(name, self._intake, assembly={"settle": "1s"}, processes=self._processes)

    def _count_leases(self):
        with Redis.from_url(self._fleet.redis.url) as client:
            return client.eval(_HELD_LEASES, 0)

    def _settle(self):
        """Until every run is judged or a minute brings no verdict, and then until the queue holds no repeat."""
        verdicts = self._outside.verdicts
        with suppress(AssertionError):
            while (judged := len(verdicts)) < len(self.acknowledged):
                self._fleet.wait_for(lambda: len(verdicts) > judged, "another verdict", 60)
        worker = self._fleet.members["worker-1"]
        self._fleet.wait_for(lambda: not worker.health() and not worker.total("trajeval_queue_lag"), "an empty queue")
        for member in self._fleet.members.values():
            assert member.stop() == 0, member.log

    def _counts(self):
        verdicts, answered = self._outside.verdicts, self._outside.answered
        return {
            "runs acknowledged": len(self.acknowledged),
            "runs with a verdict": len(verdicts),
            "runs lost": len(self.acknowledged - verdicts.keys()),
            "runs with two verdict ids": sum(len({event[0] for event in events}) > 1 for events in verdicts.values()),
            "runs judged with spans missing": sum(any(e[1] != "pass" for e in events) for events in verdicts.values()),
            "verdict events repeated": sum(len(events) - 1 for events in verdicts.values()),
            "judge calls failed": self._outside.failed,
            "successful judge calls repeated": answered.total() - len(answered),
            "in flight at the faults": self.in_flight,
        }


def _insist(attempt):
    while True:
        try:
            return attempt()
        except (grpc.RpcError, Unavailable):
            time.sleep(0.2)


def breaches(counts):
    zeros = ("runs lost", "runs with two verdict ids", "runs judged with spans missing")
    found = [name for name in zeros if counts[name]]
    if counts["successful judge calls repeated"] > counts["in flight at the faults"]:
        found.append("successful judge calls repeated")
    return found


def trial(folder, intake, runs, processes, say=print):
    with (
        programs.Kafka(folder / "kafka") as kafka,
        programs.Redis(folder / "redis") as redis,
        Outside() as outside,
        Fleet(folder, kafka, redis, outside) as fleet,
    ):
        return Trial(fleet, intake, processes, say).run(runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50_000)
    parser.add_argument("--processes", type=int, default=2, help="of each receiver")
    parser.add_argument("--intake", choices=["otlp", "kafka"], action="append", help="both, unless given")
    arguments, failures = parser.parse_args(), []
    if arguments.runs < 1000:
        parser.error("--runs must be at least 1000, so that each fault strikes under load")
    sys.stdout.reconfigure(line_buffering=True)
    for intake in arguments.intake or ["otlp", "kafka"]:
        print(f"{arguments.runs} runs through two {intake} receivers and two workers")
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            counts = trial(Path(folder), intake, arguments.runs, arguments.processes, lambda line: print(f"  {line}"))
        print(*(f"{count:>8}  {name}" for name, count in counts.items()), sep="\n")
        print(f"{time.monotonic() - began:>8.0f}  seconds")
        failures += breaches(counts)
    sys.exit(f"FAILED: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    try:
        main()
    except tools.MissingTool as missing:
        sys.exit(str(missing))
