"""Health, dead letters and back-pressure, which need no broker."""

from contextlib import contextmanager

import grpc
import pytest

from otel_trajeval.service.health import Health
from tests.services.programs import free_port
from tests.support.cli import trajeval
from tests.support.fleet import Member
from tests.support.outside import POLICY
from tests.support.service import CLOSE_WHOLE, write_config
from tests.support.spans import trace_hex


@contextmanager
def one_process(folder, **options):
    options |= {"assembly": CLOSE_WHOLE, "sampling": {"percentage": 100}}
    with Member(write_config(folder, policy=POLICY, health=True, **options)) as service:
        yield service


def test_a_stall_fails_liveness_unless_an_outage_explains_it():
    now, outage = 0, None
    health = Health(60, lambda: now)
    health.phase = None
    health.check("queue", lambda: outage)
    health.expect_progress("worker", lambda: now)
    now = 61
    assert health.stalls() == health.problems() == {"worker": "no progress for 61s"}
    assert health.intake_problems() == {}
    outage = "down"
    assert (health.stalls(), health.problems()) == ({}, {"queue": "down"})
    now, outage = 120, None
    assert health.problems() == {}
    now = 122
    assert "worker" in health.stalls()


@pytest.mark.slow
def test_readiness_follows_the_journal_and_returns_without_a_request(tmp_path):
    with one_process(tmp_path) as service:
        service.wait_for(lambda: not service.health("/"), "readiness")
        journal = tmp_path / ".trajeval" / "journal"
        journal.rmdir()
        with pytest.raises(grpc.RpcError):
            service.send(1)
        assert "cannot write to" in service.health("/readyz/intake")["journal"]
        assert service.health("/livez") == {}
        journal.mkdir()
        service.wait_for(lambda: not service.health(), "readiness to return")


@pytest.mark.slow
def test_dead_letters_are_replayed_into_a_running_service(tmp_path, outside):
    outside.failure_rate, outside.failure_status = 1, 400
    with one_process(tmp_path, judge={"provider": "openai", "model": "m", "base_url": outside.url}) as service:
        service.send(1)
        service.wait_for(lambda: service.total("trajeval_queue_dead_letters_total"), "a dead letter")
        command = ("dead-letters", "--config", tmp_path / "config.yaml")
        assert trajeval(*command).output.startswith(f"{trace_hex(1)}  http_400: ")
        outside.failure_rate = 0
        assert trajeval(*command, "--replay", "--format", "json").objects == [{"replayed": 1}]
        service.wait_for(lambda: service.total("trajectory_economy_count"), "the verdict")
        assert trajeval(*command).output == "No dead letters.\n"


@pytest.mark.slow
def test_jobs_stay_in_the_queue_while_their_verdicts_could_not_be_kept(tmp_path):
    dead = {"endpoint": f"http://127.0.0.1:{free_port()}", "sending_queue": {"queue_size": 4}}
    with one_process(tmp_path, exporters={"otlp_http": dead}, routes={"logs": ["otlp_http"]}) as service:
        sent = 0
        while "outbox" not in service.health():
            sent += 1
            service.send(sent)
            service.wait_for(lambda sent=sent: service.total("trajectory_runs_total") == sent, "the run")
        service.send(*range(100, 140))
        service.wait_for(lambda: "judging waits" in service.log, "the worker to wait")
        service.wait_for(lambda: service.total("trajeval_queue_lag") >= 24, "jobs to wait in the queue")
