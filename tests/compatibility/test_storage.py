"""Today's service starts on the storage folder of a release that was killed."""

import shutil
import sqlite3
from contextlib import closing
from functools import partial
from types import SimpleNamespace
from unittest import mock

import pytest

from tests.compatibility import records
from tests.compatibility.comparing import assert_holds_all_of
from tests.compatibility.scenario import (
    FINISHED,
    JUDGED_BY_MODEL,
    TOKENS_PER_CALL,
    Backend,
    Service,
    Trace,
    attributes_of,
    events_in,
    late_call,
    request_of,
    run_of,
    spans_in,
    write_config,
)
from tests.support import spans
from tests.support.cli import trajeval

LABEL, EXPLANATION = "gen_ai.evaluation.score.label", "gen_ai.evaluation.explanation"
NEXT_TURNS = [Trace.WRITES_AGAIN, Trace.SPENDS_APPROVAL, Trace.REUSES_APPROVAL, Trace.HAS_NO_APPROVAL]


def outbox_of(folder, channel):
    """Read without the product, from a copy that no service has opened."""
    with closing(sqlite3.connect(folder / "storage/state.db")) as sql:
        return b"".join(
            payload for (payload,) in sql.execute("SELECT payload FROM outbox WHERE channel = ?", [channel])
        )


def show(release, config, trace):
    with mock.patch("time.time", return_value=release.written_at + 600):
        return trajeval("show", "--config", config, "--trace", trace, "--format", "json").objects


def wait_for_event(service, backend, name, trace):
    [event] = service.wait_for(lambda: backend.events(name, trace), f"{name} of {trace.name}")
    return event


def assert_the_ledger_is_remembered(service, backend):
    service.send(request_of(*NEXT_TURNS))
    statuses = [wait_for_event(service, backend, "trajectory.checks", trace)[LABEL] for trace in NEXT_TURNS]
    assert statuses == ["fail", "pass", "fail", "fail"]
    repeated = wait_for_event(service, backend, "duplicate_effect", Trace.WRITES_AGAIN)
    assert (repeated[LABEL], Trace.WROTE.hex in repeated[EXPLANATION]) == ("critical", True)
    reused = wait_for_event(service, backend, "missing_approval", Trace.REUSES_APPROVAL)
    assert (reused[LABEL], "already used" in reused[EXPLANATION]) == ("critical", True)


@pytest.fixture(scope="module")
def upgraded(release, tmp_path_factory):
    folder = release.copy_to(tmp_path_factory.mktemp("upgraded"))
    with Backend() as backend:
        config = write_config(folder, backend.url)
        with Service(config, environment=release.clock) as service:
            yield SimpleNamespace(service=service, backend=backend, config=config)
            assert "Traceback" not in service.log


@pytest.mark.parametrize(("signal", "items_in"), [("logs", events_in), ("traces", spans_in)])
def test_the_outbox_is_delivered_as_it_was_written(upgraded, folder, signal, items_in):
    waiting = items_in(outbox_of(folder, f"{signal}:otlphttp"))
    assert {int.from_bytes(item.trace_id) for item in waiting} >= set(FINISHED)

    def is_delivered():
        delivered = items_in(upgraded.backend.received(f"/v1/{signal}"))
        return all(item in delivered for item in waiting)

    upgraded.service.wait_for(is_delivered, f"the old {signal}")


@pytest.mark.parametrize("trace", [Trace.LEASED, Trace.QUEUED, Trace.IN_OUTBOX], ids=lambda trace: trace.name)
def test_a_waiting_job_is_judged(upgraded, trace):
    event = wait_for_event(upgraded.service, upgraded.backend, "trajectory", trace)
    assert (event[LABEL], event["trajeval.stratum"]) == ("pass", "uniform")


def test_open_runs_are_finished_with_all_of_their_spans_and_log_records(upgraded, release):
    service, backend = upgraded.service, upgraded.backend
    service.send(spans.request(run_of(Trace.ROOTLESS)[-1]))
    for trace, query in {Trace.OPEN: "Said in a log record.", Trace.ROOTLESS: "ROOTLESS: order 51200"}.items():
        assert wait_for_event(service, backend, "trajectory", trace)[LABEL] == "pass"
        [run] = service.wait_for(partial(show, release, upgraded.config, trace.hex), "the run to be kept")
        assert run["query"].startswith(query)
        assert [step["kind"] for step in run["steps"]] == ["agent_invoke", "llm_call", "tool_call"]
    assert service.total("trajeval_spans_received_total", source="journal") == 5


def test_a_late_span_raises_its_own_finding_and_does_not_count_a_closed_run_again(upgraded):
    service, backend = upgraded.service, upgraded.backend

    def tools():
        return [(e["gen_ai.agent.name"], e["gen_ai.tool.name"]) for e in backend.events("unauthorised_tool")]

    service.send(late_call(Trace.FLAGGED))
    # Only the old journal says which agent the late span belongs to.
    service.wait_for(lambda: ("desk", "drop_table") in tools(), "the late finding")
    assert tools() == [("desk", "wipe_disk"), ("desk", "drop_table")]
    assert len(backend.events("trajectory.checks", Trace.FLAGGED)) == 1
    assert service.total("trajeval_traces_closed_total", reason="late") == 1


def test_the_ledger_convicts_and_excuses(upgraded):
    assert_the_ledger_is_remembered(upgraded.service, upgraded.backend)


def test_show_prints_every_recent_run_whole(release, folder):
    config, kept = write_config(folder), release.lines("recent_runs.jsonl")
    assert_holds_all_of(kept, [run for old in kept for run in show(release, config, old["trace_id"])])


def test_a_dead_letter_is_listed(folder):
    [letter] = trajeval("dead-letters", "--config", write_config(folder), "--format", "json").objects
    assert {Trace.DEAD.hex, "http_400: the judge answered HTTP 400"} <= set(letter.values())


@pytest.mark.slow
def test_a_dead_letter_is_judged_after_a_replay(release, folder, backend):
    config = write_config(folder, backend.url)
    assert trajeval("dead-letters", "--config", config, "--replay").status == 0
    with Service(config, environment=release.clock) as service:
        assert wait_for_event(service, backend, "trajectory", Trace.DEAD)[LABEL] == "pass"


@pytest.fixture(params=["sqlite", "redis"])
def queue(request, release, folder):
    """Settings under which only the release's leases, ledger and budget are left, in one store."""
    if request.param == "redis":
        redis = request.getfixturevalue("redis")
        records.restore_redis(redis, release.json("redis.json"))
        shutil.rmtree(folder / "storage")
        return {"redis": {"url": redis.url}}
    shutil.rmtree(folder / "storage/journal")
    for path in [*folder.glob("storage/state.db*"), *folder.glob("storage/queue.db*")]:
        path.unlink()
    return {}


@pytest.mark.slow
def test_a_judged_run_is_not_judged_again_and_the_ledger_is_remembered(release, folder, backend, queue):
    with Service(write_config(folder, backend.url, queue=queue), environment=release.clock) as service:
        assert_the_ledger_is_remembered(service, backend)
        service.send(request_of(*JUDGED_BY_MODEL))
        service.wait_total("trajeval_queue_duplicates_total", len(JUDGED_BY_MODEL))


@pytest.mark.slow
def test_what_was_spent_today_counts_against_the_budget(release, folder, backend, queue):
    spent = len(JUDGED_BY_MODEL) * TOKENS_PER_CALL
    config = write_config(folder, backend.url, queue=queue, judge=backend.judge(tokens_per_day=spent))
    with Service(config, environment=release.clock) as service:
        service.send(request_of(Trace.OPEN))
        service.wait_total("trajeval_judge_skipped_total", 1, reason="exhausted")
    assert not backend.was_asked_about(Trace.OPEN)


@pytest.mark.slow
def test_events_keep_their_names_ids_and_attributes(folder, backend):
    def described(request):
        found = [(event, attributes_of(event)) for event in events_in(request)]
        return {
            (event.event_name, attributes["gen_ai.evaluation.name"], attributes["log.record.uid"], key, type(value))
            for event, attributes in found
            for key, value in attributes.items()
            if int.from_bytes(event.trace_id) in FINISHED
        }

    before = described(outbox_of(folder, "logs:otlphttp"))
    assert {"trajectory", "trajectory.checks", "trajectory.judge", "unauthorised_tool"} <= {one[1] for one in before}
    with Service(write_config(folder, backend.url, storage="new", judge=backend.judge())) as service:
        service.send(request_of(*FINISHED))
        service.wait_total("trajectory_efficiency_count", len(JUDGED_BY_MODEL), service_name="desk")
        service.wait_total("trajeval_queue_dead_letters_total", 1)
        service.stop()
    assert before - described(backend.received("/v1/logs")) == set()
