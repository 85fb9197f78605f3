import mmap
import sys

import psutil
import pytest

from otel_trajeval.config.loading import load_config
from otel_trajeval.config.settings import MemoryLimiterSettings
from otel_trajeval.model import InputError
from otel_trajeval.service.pipeline.memory_limiter import MemoryLimiter, MemoryPressure
from tests.support.service import Rig, Service, write_config
from tests.support.spans import agent, request, tool

MIB = 1 << 20


def root(trace):
    return request(agent(1, None, "orders_agent", trace=trace))


def call(trace):
    return request(tool(2, 1, "get_order", {"order_id": 1}, trace=trace))


@pytest.mark.parametrize(
    ("keys", "limits"),
    [
        ({"limit_mib": 1000}, (800, 1000)),
        ({"limit_mib": 1000, "spike_limit_mib": 100, "limit_percentage": 10}, (900, 1000)),
        ({"limit_percentage": 50}, (800, 1000)),
        ({"limit_percentage": 80, "spike_limit_percentage": 25}, (1100, 1600)),
    ],
)
def test_the_limits_are_the_collectors(keys, limits):
    assert MemoryLimiterSettings(**keys).limits(2000 * MIB) == (limits[0] * MIB, limits[1] * MIB)


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"check_interval": "1s"}, "needs limit_mib"), ({"limit_mib": 9, "spike_limit_mib": 9}, "under the limit")],
)
def test_a_limiter_that_cannot_work_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        load_config(write_config(tmp_path, limiter=keys))


def test_a_limit_under_the_resting_size_stops_the_start(tmp_path):
    with pytest.raises(InputError, match="memory_limiter would refuse everything"):
        Service(tmp_path, limiter={"limit_mib": 10})


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says how much of a process is mapped files")
def test_a_library_that_is_loaded_later_refuses_no_run(tmp_path):
    (tmp_path / "library").write_bytes(bytes(100 * MIB))
    resting, pressure = psutil.Process().memory_info().rss // MIB, MemoryPressure()
    limiter = MemoryLimiter(MemoryLimiterSettings(limit_mib=resting + 80, spike_limit_mib=20), pressure)
    with (tmp_path / "library").open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        assert not any(mapped[:: mmap.PAGESIZE]) and psutil.Process().memory_info().rss // MIB > resting + 80
        limiter.check(1)
    assert (pressure.is_short, pressure.refuses_all) == (False, False)


def test_pressure_follows_the_size_of_the_process():
    resting, pressure = psutil.Process().memory_info().rss // MIB, MemoryPressure()
    limiter = MemoryLimiter(MemoryLimiterSettings(limit_mib=resting + 700, spike_limit_mib=600), pressure)
    ballast = [b"x" * (250 * MIB)]
    limiter.check(1)
    assert (pressure.is_short, pressure.refuses_all) == (True, False)
    ballast.append(b"x" * (300 * MIB))
    limiter.check(2)
    assert (pressure.is_short, pressure.refuses_all) == (True, True)
    ballast.clear()
    limiter.check(3)
    assert (pressure.is_short, pressure.refuses_all) == (False, False)


def test_past_the_soft_limit_open_runs_still_finish(tmp_path):
    rig = Rig(tmp_path)
    rig.send(call(1))
    rig.processor.memory.is_short = True
    assert (rig.send(call(2)).reason, rig.send(root(1))) == ("memory", None)
    rig.wait(13)
    assert rig.verdicts() == [(1, "pass")]


def test_near_the_hard_limit_runs_close_although_refusals_go_on(tmp_path):
    rig = Rig(tmp_path)
    for part in (call(1), root(1), call(2)):
        rig.send(part)
    rig.processor.memory.refuses_all = True
    for second in range(25):
        assert rig.send(root(2)).reason == "memory"
        rig.wait(1)
        assert second > 15 or rig.verdicts() == []
    assert rig.verdicts() == [(1, "pass")]


def test_runs_close_while_the_size_hovers_at_the_limit(tmp_path):
    rig = Rig(tmp_path)
    rig.send(call(1) + root(1))
    for second in range(25):
        rig.processor.memory.refuses_all = second % 2 == 0
        rig.send(call(100 + second))
        rig.wait(1)
    assert rig.verdicts() == [(1, "pass")]


def test_memory_that_closed_runs_left_resident_is_used_again(tmp_path):
    rig = Rig(tmp_path)
    for trace in range(1, 10):
        rig.send(call(trace) + root(trace))
    rig.processor.memory.is_short = True
    rig.wait(10)
    refusals = [rig.send(call(trace) + root(trace)) for trace in range(11, 20)]
    assert [refusal and refusal.reason for refusal in refusals] == [None] * 5 + ["memory"] * 4
