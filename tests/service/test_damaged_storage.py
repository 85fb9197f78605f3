"""Each database is damaged, before a start or under a running process, and then the runbook is followed."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import closing
from pathlib import Path

import pytest

from otel_trajeval.storage import recent
from otel_trajeval.storage.database import Database
from tests.compatibility.conftest import Release
from tests.compatibility.scenario import HERE, Trace, request_of
from tests.service.test_limits import cap
from tests.service.worker.test_workers import enqueue
from tests.storage.test_journal import segments
from tests.storage.test_journal_damage import begins_later, leaf, root, safe, verdicts
from tests.support.cli import trajeval
from tests.support.damage import DAMAGES
from tests.support.service import Rig, Service, write_config
from tests.support.spans import trace_hex

RUNBOOKS = Path(__file__).parents[2] / "docs/runbooks.md"
POLICY = {
    "agents": {"desk": {"tools": ["get_order", "issue_refund", "close_account"]}},
    "tools": {"issue_refund": {"effect": "write"}},
}


def follow_the_runbook(folder, name):
    [commands] = re.findall(r"## A damaged database.*?```sh\n(.*?)```", RUNBOOKS.read_text(), re.S)
    subprocess.run(["sh", "-ec", commands.replace("state.db", name)], cwd=folder, check=True)


def started(folder, **options):
    options = {"sampling": {"percentage": 100}, "storage": "storage", "hash_key": "fixed", "health": True} | options
    service = Service(folder, policy=POLICY, **options)
    cap(service.process.pid)
    return service


def problems(service):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(f"http://{service.addresses['Health check']}/readyz", timeout=30)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return json.load(response)["problems"]


def judged(service, trace):
    assert service.post(request_of(trace)).status == 200
    return service.wait_for(lambda: service.events("trajectory", trace.hex), "the judge's verdict")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
class TestService:
    @pytest.mark.parametrize(
        ("name", "how", "when"),
        [
            ("state.db", "garbage", "stopped"),
            ("state.db", "pages", "running"),
            ("queue.db", "cut short", "stopped"),
            ("queue.db", "pages", "running"),
            ("ledger.db", "pages", "stopped"),
            ("ledger.db", "garbage", "running"),
            ("budget.db", "header", "stopped"),
        ],
    )
    def test_readiness_names_the_file_until_the_runbook_is_followed(self, tmp_path, name, how, when):
        path, options = tmp_path / "storage" / name, {"processes": 2 if name == "ledger.db" else 1}
        service = started(tmp_path, **options)
        try:
            judged(service, Trace.JUDGED)
            if when == "stopped":
                assert service.stop() == 0
            DAMAGES[how](path)
            if when == "stopped":
                service = started(tmp_path, **options)
            elif name == "ledger.db":
                service.post(request_of(Trace.WROTE))  # so that a child finds it
            service.wait_for(lambda: f"{path} is damaged" in problems(service).get(name, ""), "readiness to fail")
            service.wait_for(lambda: f"{path} is damaged" in service.log, "the log")
            assert (
                service.total("trajeval_storage_damaged") == service.total("trajeval_storage_damaged", file=name) == 1
            )
            assert (service.health("/livez"), service.health("/readyz/intake")) == (
                200,
                503 if name == "state.db" else 200,
            )

            if name == "state.db":
                service.wait_for(lambda: "journal" in problems(service), "intake to stop")
                assert service.post(request_of(Trace.FLAGGED)).status == 503
            else:
                service.post(request_of(Trace.FLAGGED, Trace.WRITES_AGAIN))
                assert service.status_of(Trace.FLAGGED.hex) == "fail"
            if name == "ledger.db":
                assert service.status_of(Trace.WRITES_AGAIN.hex) == "inconclusive"
                assert (
                    "ledger.db is damaged"
                    in service.events("duplicate_effect", Trace.WRITES_AGAIN.hex)[0]["explanation"]
                )
            assert service.stop() == 0 and "Traceback" not in service.log
        finally:
            service.kill()

        follow_the_runbook(path.parent, name)
        with started(tmp_path, **options) as service:
            judged(service, Trace.OPEN)
            if name == "queue.db":
                service.wait_for(lambda: service.events("trajectory", Trace.WRITES_AGAIN.hex), "the job that waited")
            assert (problems(service), service.total("trajeval_storage_damaged")) == ({}, 0)

    def test_caches_are_set_aside_and_nothing_stops(self, tmp_path):
        storage = Release(HERE / "releases/886b74c").copy_to(tmp_path / "old") / "storage"
        for name in ("recent.db", "leases.db"):
            DAMAGES["pages"](storage / name)
        with started(tmp_path, storage=str(storage)) as service:
            judged(service, Trace.WRITES_AGAIN)
            service.wait_for(lambda: (storage / "damaged/recent.db").exists(), "recent.db to be set aside")
            DAMAGES["garbage"](storage / "leases.db")
            judged(service, Trace.SPENDS_APPROVAL)
            assert [service.log.count(f"{storage / name} is damaged (") for name in ("recent.db", "leases.db")] >= [
                1,
                2,
            ]
            assert problems(service) == {} and not (storage / "recent.db").exists()


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path, journal={"fsync": False})


@pytest.mark.parametrize("how", DAMAGES)
def test_open_runs_outlast_a_damaged_state(rig, how):
    rig.send(leaf(1) + leaf(2, "search_docs"))
    rig.state.close()
    DAMAGES[how](rig.config.processor.storage / "state.db")
    rig.restart()
    assert rig.send(root(1)).reason == "storage"
    rig.wait(5000)
    assert "state.db is damaged" in rig.processor.storage_error and rig.total("trajectory.runs") == 0
    follow_the_runbook(rig.config.processor.storage, "state.db")
    rig.restart()
    rig.send(root(1) + root(2))
    assert verdicts(rig) == {1: "fail", 2: "pass"}


def test_what_is_left_of_a_closed_run_does_not_pass_under_a_new_state(rig):
    rig.send(leaf(1))
    rig.restart()
    rig.send(root(1))
    assert verdicts(rig) == {1: "fail"}
    rig.wait(300)
    rig.send(safe(2))
    rig.wait(301)
    assert [path.stem for path in segments(rig)] == ["0000000002"]
    rig.state.close()
    follow_the_runbook(rig.config.processor.storage, "state.db")
    Database(rig.config.processor.storage / "state.db", []).close()  # as by a start that got no further
    rig.restart()
    rig.send(begins_later(3))
    assert verdicts(rig) == {1: "inconclusive", 2: "inconclusive", 3: "pass"}


def test_a_damaged_record_in_the_state_costs_only_its_run(rig, caplog):
    rig.send(safe(1))
    assert verdicts(rig) == {1: "pass"}
    with closing(Database(rig.config.processor.storage / "state.db", [""])) as other, other.transaction() as sql:
        sql.execute("UPDATE closed SET record = x'c1' || record")
    rig.restart()
    assert rig.send(root(1) + leaf(1, number=3) + safe(2)) is None
    assert verdicts(rig)[2] == "pass" and rig.total("trajectory.safety_failures") == 1
    assert f"state.db: the record of trace {trace_hex(1)} is damaged" in caplog.text


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The configuration of a storage folder that the release wrote, with the clock set to that time."""
    release = Release(HERE / "releases/886b74c")
    release.copy_to(tmp_path)
    monkeypatch.setattr(time, "time", lambda: release.written_at + 600)
    return write_config(tmp_path, storage="storage")


@pytest.mark.parametrize("how", DAMAGES)
@pytest.mark.parametrize("options", [(), ("--replay",)])
def test_dead_letters_names_a_damaged_queue(released, how, options):
    DAMAGES[how](path := released.parent / "storage/queue.db")
    done = trajeval("dead-letters", "--config", released, *options)
    assert (done.status, done.output) == (2, "") and done.errors.startswith(f"trajeval: {path} is damaged")


@pytest.mark.parametrize("how", DAMAGES)
def test_show_names_damaged_files_and_reads_the_others(released, how, caplog):
    storage = released.parent / "storage"
    (storage / "worker-1").mkdir()
    for path in list(storage.glob("recent.db*")):
        (storage / "worker-1" / path.name).write_bytes(path.read_bytes())
    for name in ("recent.db", "state.db"):
        DAMAGES[how](storage / name)
    [run] = trajeval("show", "--config", released, "--trace", Trace.FLAGGED.hex, "--format", "json").objects
    assert run["trace_id"] == Trace.FLAGGED.hex
    assert all(f"{storage / name} is damaged" in caplog.text for name in ("recent.db", "state.db"))


def test_a_recent_db_that_was_set_aside_is_deleted_at_its_age(tmp_path):
    (tmp_path / "recent.db").write_text("not a database" * 100)
    for _ in range(2):
        recent.prune(tmp_path, recent.RecentSettings())
    [aside] = tmp_path.rglob("recent.db")
    assert aside.parent.name == "damaged"
    os.utime(aside, (0, time.time() - recent.RecentSettings().max_age))
    recent.prune(tmp_path, recent.RecentSettings())
    assert not aside.exists()


@pytest.mark.services
@pytest.mark.timeout(300)
def test_a_worker_with_a_damaged_state_takes_no_job_until_the_runbook_is_followed(fleet, outside):
    path, worker = fleet.folder / "workers/worker-1/state.db", fleet.worker()
    enqueue(fleet, 1)
    fleet.wait_until_judged(1)
    DAMAGES["pages"](path)
    for _ in range(2):  # while it runs, and at its next start
        fleet.wait_for(lambda: f"{path} is damaged" in fleet.members["worker"].log, "the log")
        assert f"{path} is damaged" in worker.health()["state.db"] and worker.health("/livez") == {}
        assert worker.stop() == 0
        enqueue(fleet, 2)
        worker = fleet.worker()
    assert worker.stop() == 0 and outside.answered == {1: 1}
    follow_the_runbook(path.parent, path.name)
    worker = fleet.worker()
    fleet.wait_until_judged(2)
    fleet.wait_for(lambda: worker.health() == {}, "readiness")
