"""The service on a small disk of its own, which really fills."""

import contextlib
import itertools
import os
import shlex
import subprocess
import sys
from pathlib import Path

import grpc
import pytest

from tests.support.service import Service
from tests.support.spans import agent, request, tool, trace_hex

pytestmark = pytest.mark.slow

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
SETTINGS = {"storage": "disk/state", "journal": {"max_size": "64MiB"}, "health": True}


@pytest.fixture
def disk(tmp_path, monkeypatch):
    """24 MiB, mounted where only the service sees it."""
    if sys.platform != "linux" or subprocess.run([*OWN_MOUNTS, "true"]).returncode:
        pytest.skip("needs user namespaces")
    disk, python = tmp_path / "disk", tmp_path / "python"
    disk.mkdir()
    inside = f'mount -t tmpfs -o size=24m small {disk} && exec {sys.executable} "$@"'
    python.write_text(f'#!/bin/sh\nexec {shlex.join([*OWN_MOUNTS, "sh", "-c", inside, "sh"])} "$@"')
    python.chmod(0o700)
    monkeypatch.setattr(sys, "executable", str(python))
    return disk


def run(trace):
    result = os.urandom(1 << 18).hex()
    return request(agent(1, None, "orders_agent", trace=trace), tool(2, 1, "get_order", {}, result, trace=trace))


def assert_refuses_retryably(service):
    response = service.post(run(999))
    assert (response.status, response.getheader("Retry-After")) == (503, "1")
    with pytest.raises(grpc.RpcError) as refusal:
        service.grpc(run(999))
    assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
    assert (service.health("/readyz/intake"), service.health("/livez")) == (503, 200)


def assert_recovers_and_checks_each_once(service, acknowledged):
    service.wait_for(lambda: service.health("/readyz/intake") == 200, "readiness")
    assert service.post(run(1000)).status == 200
    expected = [(trace_hex(trace), "pass") for trace in (*acknowledged, 1000)]
    service.wait_for(lambda: len(service.events("trajectory.checks")) >= len(expected), "every verdict")
    assert sorted((event["trace"], event["label"]) for event in service.events("trajectory.checks")) == expected
    assert service.total("trajectory_runs_total") == len(expected)
    assert "Traceback" not in service.log


def test_a_disk_that_another_program_fills_loses_nothing(tmp_path, disk):
    with Service(tmp_path, **SETTINGS, assembly={"settle": "1s"}) as service:
        assert [service.post(run(trace)).status for trace in (1, 2, 3)] == [200] * 3
        filler = Path(f"/proc/{service.process.pid}/root{disk}/filler")
        with contextlib.suppress(OSError):
            filler.write_bytes(bytes(25 << 20))
        # Its verdict cannot be stored, and runs that are not yet closed wait for room.
        service.wait_for(lambda: service.total("trajectory_runs_total"), "a run to be checked")
        assert_refuses_retryably(service)
        filler.unlink()
        assert_recovers_and_checks_each_once(service, [1, 2, 3])


def test_a_disk_that_the_journal_fills_empties_by_itself(tmp_path, disk):
    with Service(tmp_path, **SETTINGS, assembly={"settle": "3s", "late_window": "4s"}) as service:
        acknowledged = [*itertools.takewhile(lambda trace: service.post(run(trace)).status == 200, range(1, 99))]
        assert 10 < len(acknowledged) < 60
        assert_refuses_retryably(service)
        assert_recovers_and_checks_each_once(service, acknowledged)
