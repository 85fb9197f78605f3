"""The real service, with checks that die, hang or take long, in one process and in several."""

import json
import os
import random
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from otel_trajeval.model import InputError
from otel_trajeval.recorded.files import read_file
from tests.support import large_runs
from tests.support.recordings import CONVERSATIONS, DESK_POLICY, TRACES
from tests.support.service import CLOSE_ALL, HOLD_OPEN, Service
from tests.support.spans import agent, request, tool, trace_hex

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]
either_way = pytest.mark.parametrize("processes", [1, 2])

ROOT = Path(__file__).parents[2]
CUSTOM_CHECK = """
import os, signal, time
from pathlib import Path
from otel_trajeval.checks import Hit, Settings, check

class Ours(Settings, frozen=True):
    banned: str = "print"

@check("state", "fail")
def ours(run, settings: Ours):
    for call in run.calls:
        if call.tool == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if call.tool == "hang":
            Path(__file__).with_name("hanging").touch()
            time.sleep(1000)
        if call.tool == settings.banned:
            yield Hit(f"checked in {os.getpid()}", [call.index])
"""


@pytest.fixture
def custom(tmp_path, monkeypatch):
    folder = tmp_path / "installed"
    (folder / "ours-1.dist-info").mkdir(parents=True)
    (folder / "ours.py").write_text(CUSTOM_CHECK)
    (folder / "ours-1.dist-info/METADATA").write_text("Name: ours\nVersion: 1\n")
    (folder / "ours-1.dist-info/entry_points.txt").write_text("[otel_trajeval.checks]\nours = ours:ours\n")
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
    return folder


def calling(name, trace):
    return request(agent(1, None, "desk", trace=trace), tool(2, 1, name, {}, trace=trace))


def children_of(service):
    return psutil.Process(service.process.pid).children()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_accounted_for(service):
    def total(part):
        return service.total(f"trajeval_spans_{part}")

    service.wait_for(lambda: total("pending") == 0, "every run to close")
    assert total("received_total") == total("evaluated_total") + total("dropped_total")


def test_two_processes_give_the_verdicts_events_and_counts_of_one(tmp_path):
    payloads = [export.payload for path in TRACES + CONVERSATIONS for export in read_file(path)]
    policy = (ROOT / "benchmarks/policy.yaml").read_text()
    results = []
    for processes in (1, 2):
        (folder := tmp_path / str(processes)).mkdir()
        options = {"processes": processes, "goldens": str(ROOT / "goldens"), "hash_key": "one", "assembly": CLOSE_ALL}
        with Service(folder, sampling={"percentage": 30}, policy=policy, **options) as service:
            service.grpc(b"".join(payloads))
            assert_accounted_for(service)
            runs, sampled = (service.total(f"trajectory_{name}_total") for name in ("runs", "sampled"))
            service.wait_for(lambda: len(service.events("trajectory.checks")) == runs, "every verdict")  # noqa: B023
            families = text_string_to_metric_families(service.scrape())
            names = ("runs", "findings", "safety_failures", "tool_results", "tokens", "cost", "spans_")
            counts = {
                (sample.name, *sorted(sample.labels.items())): round(sample.value, 6)
                for family in families
                for sample in family.samples
                if any(name in sample.name for name in names) and "judge" not in sample.name
            }
            assert service.stop() == 0
            console = service.addresses["Console"]  # its port depends on what else is running
            events = Counter(json.dumps(event, sort_keys=True).replace(console, "") for event in service.events())
            results.append((runs, sampled, counts, events))
    assert results[0][0] > 100 and results[0][1] > 10
    for one, two in zip(*results, strict=True):
        assert one == two


def test_custom_checks_and_a_reloaded_policy_run_in_the_children(tmp_path, custom):
    with Service(tmp_path, policy={}, processes=2, policy_reload_interval="20ms") as service:
        service.grpc(calling("print", 1) + calling("fax", 2))
        assert [service.status_of(trace_hex(trace)) for trace in (1, 2)] == ["fail", "pass"]
        [event] = service.events("ours")
        assert event["explanation"] in [f"checked in {child.pid}" for child in children_of(service)]
        (tmp_path / "policy.yaml").write_text(json.dumps({"checks": {"ours": {"banned": "fax"}}}))
        service.wait_total("trajeval_policy_reloads_total", 1, result="ok")
        for trace in range(3, 9):
            service.grpc(calling("fax", trace))
            assert service.status_of(trace_hex(trace)) == "fail"


def test_children_that_die_are_replaced_and_none_outlives_its_parent(tmp_path, custom):
    with Service(tmp_path, policy={"checks": {"ours": {"time_budget": "1h"}}}, processes=2) as service:
        for child in children_of(service):
            child.kill()
        service.grpc(calling("look", 1))
        assert service.status_of(trace_hex(1)) == "pass"
        service.wait_total("trajeval_checker_deaths_total", 2)
        service.grpc(calling("hang", 2))
        service.wait_for((custom / "hanging").exists, "the check to hang")
        service.grpc(calling("look", 3))
        assert service.status_of(trace_hex(3)) == "pass"
        children = children_of(service)
    assert len(children) == 2
    deadline = time.monotonic() + 20
    while not all(map(is_gone, children)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert all(map(is_gone, children))


@either_way
def test_a_run_that_kills_its_checker_twice_is_set_aside_and_named(tmp_path, custom, processes):
    with Service(tmp_path, policy={}, processes=processes, assembly=HOLD_OPEN) as service:
        service.grpc(b"".join(calling("die" if trace == 3 else "look", trace) for trace in range(1, 6)))
    if processes == 1:  # the first death is the whole service's
        with pytest.raises(InputError), Service(tmp_path, policy={}) as service:
            service.wait_for(lambda: False, "its death")
    with Service(tmp_path, policy={}, processes=processes) as service:
        statuses = [service.status_of(trace_hex(trace)) for trace in range(1, 6)]
        assert statuses == ["pass", "pass", "inconclusive", "pass", "pass"]
        assert f"trace {trace_hex(3)} is set aside" in service.log
        assert service.total("trajeval_spans_dropped_total", reason="set_aside") == 2
        assert_accounted_for(service)


@either_way
def test_a_check_that_passes_its_budget_is_unknown(tmp_path, custom, processes):
    with Service(tmp_path, policy={"checks": {"ours": {"time_budget": "200ms"}}}, processes=processes) as service:
        service.grpc(calling("hang", 1) + calling("look", 2))
        assert [service.status_of(trace_hex(trace)) for trace in (1, 2)] == ["inconclusive", "pass"]


@either_way
def test_a_stuck_check_holds_up_neither_senders_nor_sigterm(tmp_path, custom, processes):
    policy = {"checks": {"ours": {"time_budget": "1h"}}}
    with Service(tmp_path, policy=policy, processes=processes, shutdown_timeout="2s") as service:
        service.grpc(calling("hang", 1))
        service.wait_for((custom / "hanging").exists, "the check to hang")
        service.grpc(calling("look", 2))
        assert service.stop() == 0
    with Service(tmp_path, policy={"checks": {"ours": "off"}}, processes=processes) as service:
        assert [service.status_of(trace_hex(trace)) for trace in (1, 2)] == ["pass", "pass"]


class PeakMemory(threading.Thread):
    """Of a service and its children together, in MiB, with shared pages counted once."""

    def __init__(self, service):
        super().__init__(daemon=True)
        self._process, self.mib = psutil.Process(service.process.pid), 0
        self.start()

    def run(self):
        try:
            while True:
                tree = [self._process, *self._process.children()]
                self.mib = max(self.mib, sum(process.memory_full_info().pss for process in tree) >> 20)
                time.sleep(0.02)
        except psutil.Error:
            pass


@pytest.mark.timeout(300)
@either_way
def test_a_run_of_200_mb_with_emoji_stays_within_800_mib(tmp_path, processes):
    """Its text hardly compresses, and it is sampled, kept and forwarded."""
    noise = random.Random(1).randbytes(2_500_000).hex()
    results = (tool(n, 1, "get_order", {"page": n}, f"{large_runs.EMOJI} {n} {noise}") for n in range(2, 42))
    options = {"limiter": {"limit_mib": 800, "check_interval": "100ms"}, "sampling": {"percentage": 100}}
    with Service(tmp_path, policy=DESK_POLICY, processes=processes, **options) as service:
        peak = PeakMemory(service)
        for result in results:
            service.grpc(request(result))
        service.grpc(request(agent(1, None, "orders_agent")))
        service.wait_for(lambda: service.events("trajectory.checks"), "its verdict", 200)
        assert service.status_of(trace_hex(1)) == "inconclusive"
        service.wait_for(lambda: (tmp_path / "kept.pb").stat().st_size > 200 * large_runs.MB, "its spans", 100)
        assert service.total("trajeval_checker_deaths_total") == 0
        assert_accounted_for(service)
        assert 100 < peak.mib < 800
