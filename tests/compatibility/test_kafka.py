"""Today's workers and receivers take over a release's topics and its keys in Redis."""

import json
import uuid
from base64 import b64decode

import msgspec
import pytest
from cramjam import zstd

from tests.compatibility import records
from tests.compatibility.comparing import assert_holds_all_of
from tests.compatibility.internals import decode_job
from tests.compatibility.scenario import JUDGED_BY_MODEL, Service, Trace, kafka_queue, request_of, write_config
from tests.services import topics
from tests.support import spans
from tests.support.cli import trajeval


def test_every_job_is_decoded_whole(release):
    payloads = [b64decode(record["value"]) for topic in release.json("kafka.json").values() for record in topic]
    assert {payload.startswith(b"{") for payload in payloads} == {True, False}, "plain and compressed"
    for payload in payloads:
        written = json.loads(payload if payload.startswith(b"{") else bytes(zstd.decompress(payload)))
        assert_holds_all_of(written, msgspec.json.decode(msgspec.json.encode(decode_job(payload))))


@pytest.fixture
def queue(release, kafka, redis):
    name = uuid.uuid4().hex
    topics.create(kafka, name, f"{name}.dead", f"{name}.spans", partitions=1)
    for topic, found in release.json("kafka.json").items():
        records.restore_topic(kafka, topic.replace("jobs", name), found)
    records.restore_redis(redis, release.json("redis.json"))
    return kafka_queue(kafka, redis, name)


@pytest.mark.services
def test_a_worker_judges_the_jobs_that_were_not_judged(folder, backend, queue):
    config = write_config(folder, backend.url, queue=queue)
    with Service(config, "worker") as worker:
        worker.wait_total("trajeval_queue_duplicates_total", len(JUDGED_BY_MODEL))
        worker.wait_for(lambda: len(backend.events("trajectory")) >= 3, "the verdicts")
    assert sorted(event["trace"] for event in backend.events("trajectory")) == [Trace.DEAD, Trace.LEASED, Trace.QUEUED]
    # After the worker, because a new broker cannot give a group's offsets at first.
    listed = trajeval("dead-letters", "--config", config, "--format", "json")
    assert listed.errors == ""
    [letter] = listed.objects
    assert {Trace.DEAD.hex, "http_400: the judge answered HTTP 400"} <= set(letter.values())


@pytest.mark.services
def test_a_receiver_does_not_count_a_run_that_another_replica_closed(folder, backend, queue, kafka):
    topic = f"{queue['kafka']['topic']}.spans"
    # The late spans name their agent, because the rest of their run is on the other replica.
    late = [spans.agent(8, 1, "desk", trace=Trace.JUDGED), spans.tool(9, 8, "drop_table", {}, trace=Trace.JUDGED)]
    topics.produce(kafka, topic, [(None, request_of(Trace.FLAGGED, Trace.OPEN) + spans.request(*late))])
    assembly = {"settle": "0s", "idle_timeout": "0s"}
    config = write_config(folder, backend.url, storage="new", queue=queue, spans_topic=topic, assembly=assembly)
    with Service(config) as service:
        service.wait_for(lambda: backend.events("unauthorised_tool", Trace.JUDGED), "the late finding", 60)
        service.wait_for(lambda: backend.events("trajectory.checks"), "the new run's verdict")
        assert service.total("trajeval_spans_dropped_total", reason="duplicate") == 3
        assert service.total("trajectory_runs_total") == 1
    assert [event["trace"] for event in backend.events("trajectory.checks")] == [Trace.OPEN]
