"""Real workers on real Kafka and Redis."""

import random
import signal
import time

import pytest

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.queues.job import Job, encode_job
from tests.services import topics
from tests.support import spans
from tests.support.cli import trajeval
from tests.support.outside import run_of

pytestmark = [pytest.mark.services, pytest.mark.timeout(300)]


def job(number):
    run = spans.read(*(span for part in run_of(number) for span in part))
    return run.trace_id.encode(), encode_job(Job(stratum="uniform", run=run, verdict=Evaluator.load().evaluate(run)))


def enqueue(fleet, *numbers, partition=None):
    topics.produce(fleet.kafka, fleet.topic, [job(number) for number in numbers], partition)


def test_a_record_delivered_twice_is_judged_and_counted_once(fleet, outside):
    enqueue(fleet, 1, 1)
    worker = fleet.worker()
    fleet.wait_until_committed(2)
    fleet.wait_until_judged(1)
    assert outside.answered == {1: 1}
    assert worker.total("trajectory_economy_count") == worker.total("trajeval_queue_duplicates_total") == 1
    assert "OTLP gRPC" not in worker.addresses
    assert worker.stop() == 0
    assert len(outside.verdicts[1]) == 1


def test_a_judge_slower_than_a_rebalance_and_a_lease_while_a_second_worker_joins(fleet, outside):
    outside.answering.clear()
    for partition in range(4):
        enqueue(fleet, 1 + partition, partition=partition)
    first = fleet.worker("first")
    fleet.wait_for(lambda: outside.in_flight == 4, "four calls")
    second = fleet.worker("second")
    fleet.wait_until_shared(first, second)
    time.sleep(7)  # the judge outlasts the 6s of the session and of the lease
    assert (outside.in_flight, sum(topics.committed(fleet.kafka, fleet.topic).values())) == (4, 0)
    outside.answering.set()
    for partition in range(4):
        enqueue(fleet, 5 + partition, partition=partition)
    fleet.wait_until_committed(8)
    assert (first.stop(), second.stop()) == (0, 0)
    assert outside.answered == dict.fromkeys(range(1, 9), 1)
    assert [len(outside.verdicts[number]) for number in range(1, 9)] == [1] * 8
    assert len({outside.verdicts[number][0][2] for number in range(5, 9)}) == 2, "each has an instance id, and work"


def test_calls_are_bounded_and_a_full_worker_that_makes_no_progress_is_not_live(fleet, outside):
    outside.answering.clear()
    enqueue(fleet, *range(1, 21))
    worker = fleet.worker(judge={"concurrency": 5}, stall_timeout="3s")
    fleet.wait_for(lambda: outside.in_flight == 5 and "worker" in worker.health("/livez"), "liveness to fail")
    fleet.wait_for(lambda: worker.total("trajeval_queue_lag") == 20, "the lag")
    assert worker.total("trajeval_queue_oldest_age_seconds") > 1
    outside.answering.set()
    fleet.wait_until_judged(*range(1, 21))
    fleet.wait_for(lambda: not worker.health(), "health to return")
    assert outside.peak == 5


def test_the_broker_restarts_under_an_idle_worker_while_checks_go_on(fleet, outside):
    receiver, worker = fleet.serve(), fleet.worker()
    receiver.send(1)
    fleet.wait_until_committed(1)
    fleet.kafka.kill()
    fleet.wait_for(lambda: "is unreachable" in worker.health().get("queue", ""), "readiness to fail")
    receiver.send(2)
    receiver.send(3, tool="shred")
    fleet.wait_for(lambda: 3 in outside.events["unauthorised_tool"], "a finding without the broker")
    assert receiver.total("trajeval_outbox_size_bytes", channel="judge") > 0
    fleet.wait_for(lambda: "queue" in receiver.health(), "readiness to fail")
    assert receiver.health("/readyz/intake") == worker.health("/livez") == {}
    fleet.kafka.start()
    fleet.wait_until_judged(2)
    fleet.wait_for(lambda: not worker.health() and not receiver.health(), "readiness to return")
    assert len(worker.complaints) < 8 > len(receiver.complaints)


def test_judging_waits_for_redis(fleet, outside):
    worker = fleet.worker()
    fleet.redis.stop()
    enqueue(fleet, 1)
    fleet.wait_for(lambda: worker.total("trajeval_judge_in_flight") and "redis" in worker.health(), "it to wait")
    assert not outside.answered
    fleet.redis.start()
    fleet.wait_until_judged(1)


def test_it_resumes_at_the_earliest_record_and_reports_what_retention_deleted(fleet, outside):
    enqueue(fleet, 1, partition=0)
    worker = fleet.worker()
    fleet.wait_until_committed(1)
    worker.stop()
    enqueue(fleet, 2, 3, 4, 5, partition=0)
    topics.expire(fleet.kafka, fleet.topic, 0, before=4)
    worker = fleet.worker()
    fleet.wait_until_judged(5)
    assert outside.answered == {1: 1, 5: 1}
    assert worker.total("trajeval_kafka_expired_total") == 3
    assert "3 records expired unread; resuming at offset 4" in worker.log


def test_workers_stopped_during_a_rebalance_exit_by_their_deadline(fleet, outside):
    # A frozen member holds the rebalance open for its whole session, which is far longer than the deadline.
    options = {"queue": {"kafka": {"session_timeout": "120s"}}, "shutdown_timeout": "6s"}
    outside.answering.clear()
    enqueue(fleet, *range(1, 21))
    frozen, busy = fleet.worker("frozen", **options), fleet.worker("busy", **options)
    fleet.wait_until_shared(frozen, busy)
    frozen.process.send_signal(signal.SIGSTOP)
    joining = fleet.worker("joining", **options)
    fleet.wait_for(lambda: topics.is_rebalancing(fleet.kafka, fleet.topic), "a rebalance")
    for worker in (busy, joining):
        worker.process.terminate()
    assert [worker.process.wait(30) for worker in (busy, joining)] == [0, 0]
    assert sum(topics.committed(fleet.kafka, fleet.topic).values()) == 0


def test_unreadable_and_failed_jobs_block_nothing_and_can_be_replayed(fleet, outside):
    outside.failure_rate = 1
    newer = job(9)[1].replace(b'"format":1', b'"format":2', 1)
    topics.produce(fleet.kafka, fleet.topic, [(b"\xff", b"\x00junk"), (b"none", None), (b"newer", newer), job(1)], 0)
    worker = fleet.worker(judge={"max_attempts": 3})
    fleet.wait_until_committed(4)
    assert (outside.failed, worker.total("trajeval_queue_dead_letters_total")) == (3, 4)
    command = ("dead-letters", "--config", fleet.config("command"))
    listed = trajeval(*command, "--format", "json").objects
    reasons = {letter["trace_id"]: letter["reason"].partition(":")[0] for letter in listed}
    assert reasons == {**dict.fromkeys(["\ufffd", "none", "newer"], "unreadable"), spans.trace_hex(1): "http_503"}
    outside.failure_rate = 0
    assert trajeval(*command, "--replay").output.startswith("Replayed ")
    fleet.wait_until_judged(1)
    assert spans.trace_hex(1) not in trajeval(*command).output


def test_a_run_too_large_for_a_record_is_judged_and_its_verdict_says_so(fleet, outside):
    fleet.worker()
    fleet.serve().send(1, result=" ".join(map(str, random.Random(1).choices(range(1000), k=900_000))))
    fleet.wait_until_judged(1)
    assert outside.verdicts[1][0][3].endswith("[The run was shortened to fit the queue.]")
