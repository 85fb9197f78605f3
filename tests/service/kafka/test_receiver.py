"""Replicas that read the Collector's topic."""

import pytest

from tests.services import topics
from tests.support import spans
from tests.support.outside import run_of

pytestmark = [pytest.mark.services, pytest.mark.timeout(300)]


def write(fleet, partition, *parts):
    topics.produce(fleet.kafka, fleet.spans_topic, [(None, spans.request(*part)) for part in parts], partition)


def committed(fleet):
    return topics.committed(fleet.kafka, fleet.spans_topic)


@pytest.mark.parametrize("how", ["joins", "is killed"])
def test_a_partition_moves_while_a_long_run_is_open(fleet, outside, how):
    long_runs, unsafe_runs = range(1, 5), range(11, 15)
    for partition in range(4):
        write(fleet, partition, *run_of(21 + partition), run_of(1 + partition)[0], *run_of(11 + partition, "shred"))
    first = fleet.serve("first", "kafka", events="all")
    fleet.wait_for(lambda: len(outside.events["trajectory.checks"]) == 8, "the short runs")
    fleet.wait_for(lambda: committed(fleet) == dict.fromkeys(range(4), 2), "commits up to the long runs")
    fleet.wait_for(lambda: not first.total("trajeval_outbox_size_bytes"), "the outbox to empty")

    if how == "is killed":
        first.kill()
    second = fleet.serve("second", "kafka", events="all")
    alive = [second] if how == "is killed" else [first, second]
    fleet.wait_until_shared(*alive)
    for partition in range(4):
        write(fleet, partition, run_of(1 + partition)[1])
    fleet.wait_until_committed(24, fleet.spans_topic)

    moved = len(second.partitions)
    assert second.total("trajectory_runs_total") == moved > 0
    assert second.total("trajectory_safety_failures_total") == 0
    # A late span still convicts a run that the other replica closed, and does not count it again.
    partition = min(second.partitions)
    write(
        fleet,
        partition,
        [spans.agent(4, 1, "helper", trace=21 + partition), spans.tool(5, 4, "burn", {}, trace=21 + partition)],
    )
    fleet.wait_until_committed(25, fleet.spans_topic)
    assert second.total("trajectory_runs_total") == moved
    assert second.total("trajectory_findings_total", tool="burn") == 1
    assert [member.stop() for member in alive] == [0] * len(alive)
    labels = {number: [event[1] for event in events] for number, events in outside.events["trajectory.checks"].items()}
    assert labels == {number: ["pass"] for number in (*long_runs, *range(21, 25))} | {n: ["fail"] for n in unsafe_runs}
    assert [len(outside.events["unauthorised_tool"][number]) for number in unsafe_runs] == [1] * 4


def test_a_joined_run_that_another_replica_reads_again_is_counted_once(fleet):
    link = {"traceId": spans.trace_hex(2), "spanId": f"{8:016x}"}
    caller = [spans.agent(7, None, "orders_agent", trace=2), spans.span(8, 7, "send", trace=2, kind=4)]
    part = [spans.agent(9, None, "orders_agent", trace=3, kind=5, links=[link])]
    write(fleet, 0, run_of(1)[0], part, caller)  # the first stays open, so the partition is not committed past it
    first = fleet.serve("first", "kafka")
    fleet.wait_for(lambda: first.total("trajeval_spans_evaluated_total") == 3, "the joined run")
    fleet.wait_for(lambda: not first.total("trajeval_outbox_size_bytes"), "the outbox to empty")
    assert first.total("trajectory_runs_total") == 1
    first.kill()

    second = fleet.serve("second", "kafka")
    fleet.wait_for(lambda: second.total("trajeval_spans_dropped_total", reason="duplicate") == 3, "the replay")
    assert second.total("trajectory_runs_total") == 0


def test_an_undecodable_record_is_counted_and_new_runs_are_checked_without_redis(fleet):
    topics.produce(fleet.kafka, fleet.spans_topic, [(None, b"\xff\xff not OTLP")], 0)
    receiver = fleet.serve(intake="kafka")
    fleet.wait_until_committed(1, fleet.spans_topic)
    assert receiver.total("trajeval_requests_refused_total", reason="undecodable") == 1
    write(fleet, 2, *run_of(3))
    fleet.wait_until_committed(3, fleet.spans_topic)
    fleet.redis.stop()
    write(fleet, 0, *run_of(1))
    write(fleet, 1, *run_of(2))
    fleet.wait_until_committed(7, fleet.spans_topic)
    assert receiver.total("trajectory_runs_total", status="pass") == 3


def test_a_backlog_larger_than_the_limit_of_open_runs_cuts_none(fleet):
    write(fleet, 0, *(part for number in range(1, 3001) for part in run_of(number)))
    # Roots come last, so no verdict depends on `settle`. It makes whole runs pile up against the limit.
    receiver = fleet.serve(intake="kafka", assembly={"max_open_runs": 1000, "settle": "1s"}, sampling={"percentage": 0})
    fleet.wait_until_committed(6000, fleet.spans_topic)
    assert receiver.total("trajectory_runs_total", status="pass") == 3000
    assert receiver.total("trajeval_traces_closed_total", reason="evicted") == 0


@pytest.mark.parametrize("successor", ["first", "second"])
def test_an_early_finding_pages_once_whoever_finishes_the_run(fleet, outside, successor):
    options = {"processes": 2, "events": "all", "assembly": {"early_check_interval": "1s"}}
    begun = [spans.agent(4, 1, "helper"), spans.tool(5, 4, "burn", {})]
    write(fleet, 0, begun, *run_of(2, "shred"))
    first = fleet.serve("first", "kafka", **options)
    fleet.wait_for(lambda: len(outside.events["unauthorised_tool"]) == 2, "the early finding")
    fleet.wait_for(lambda: not first.total("trajeval_outbox_size_bytes"), "the outbox to empty")
    first.kill()

    second = fleet.serve(successor, "kafka", **options)
    write(fleet, 0, run_of(1)[1])
    fleet.wait_until_committed(4, fleet.spans_topic)
    assert (second.total("trajectory_runs_total"), second.total("trajectory_safety_failures_total")) == (1, 0)
    assert second.stop() == 0
    assert [len(outside.events["unauthorised_tool"][number]) for number in (1, 2)] == [1, 1]
    assert [event[1] for event in outside.events["trajectory.checks"][1]] == ["fail"]
