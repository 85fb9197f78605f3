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

from tests.support.service import Rig, Service
from tests.support.spans import agent, request, tool, trace_hex

pytestmark = pytest.mark.slow

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
SETTINGS = {"storage": "disk/state", "journal": {"max_size": "64MiB"}}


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


def fill(disk):
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(25 << 20))


def test_a_full_disk_refuses_retryably_and_fails_readiness_until_there_is_room(tmp_path, disk):
    with Service(tmp_path, **SETTINGS, health=True) as service:
        seen_from_outside = Path(f"/proc/{service.process.pid}/root{disk}")
        fill(seen_from_outside)
        response = service.post(run(1))
        assert (response.status, response.getheader("Retry-After")) == (503, "1")
        with pytest.raises(grpc.RpcError) as refusal:
            service.grpc(run(1))
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
        assert (service.health("/readyz/intake"), service.health("/livez")) == (503, 200)

        (seen_from_outside / "filler").unlink()
        service.wait_for(lambda: service.health("/readyz/intake") == 200, "readiness")
        assert service.post(run(2)).status == 200
        assert service.status_of(trace_hex(2)) == "pass"
        assert service.total("trajectory_runs_total") == 1
        assert "Traceback" not in service.log


def another_program_fills_it(rig):
    assert [rig.send(run(trace)) for trace in (1, 2, 3)] == [None] * 3
    fill(rig.folder / "disk")
    rig.wait(10)
    rig.wait(1)  # the first failed write ends a round of work, before the checkers' outcomes are taken
    assert rig.total("trajectory.runs") > 0 and rig.verdicts() == []
    assert rig.send(run(999)).reason == "storage"
    (rig.folder / "disk/filler").unlink()
    return [1, 2, 3]


def the_journal_fills_it(rig):
    acknowledged = [*itertools.takewhile(lambda trace: rig.send(run(trace)) is None, range(1, 99))]
    assert 10 < len(acknowledged) < 60
    rig.wait(15)
    assert rig.send(run(999)).reason == "storage"
    rig.wait(600)  # the late window, after which it empties by itself
    return acknowledged


def play(scenario, folder):
    rig = Rig(folder, **SETTINGS)
    acknowledged = scenario(rig)
    rig.wait(5)
    assert rig.processor.storage_error is None
    assert rig.send(run(1000)) is None
    rig.wait(10)
    assert sorted(rig.verdicts()) == [(trace, "pass") for trace in (*acknowledged, 1000)]
    assert rig.total("trajectory.runs") == len(acknowledged) + 1


@pytest.mark.parametrize("scenario", [another_program_fills_it, the_journal_fills_it])
def test_each_acknowledged_run_is_checked_once(tmp_path, disk, scenario):
    """In a child process, since only a child can see the disk."""
    command = [sys.executable, "-m", __name__, scenario.__name__, tmp_path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    play(globals()[sys.argv[1]], Path(sys.argv[2]))
