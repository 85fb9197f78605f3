"""Findings on runs that are still open."""

import time

import pytest

from otel_trajeval.history import Filter, History
from tests.support.cli import trajeval
from tests.support.service import Rig
from tests.support.spans import agent, model, request, span, tool, trace_hex

POLICY = {
    "agents": {"coder": {"tools": ["bash", "deploy"]}},
    "tools": {"deploy": {"effect": "write", "requires": ["bash"], "followed_by": ["bash"]}},
    "rules": [{"name": "wipe", "level": "critical", "deny": 'step.name == "bash" && step.args.command == "rm -rf /"'}],
}
ROOT = agent(1, None, "coder", at=(1, 1000))


def bash(number, command, **options):
    return tool(number, 1, "bash", {"command": command}, **options)


def findings(rig):
    return [(name, label) for _, name, label in rig.events() if name != "trajectory.checks" and label != "unknown"]


def keep_working(rig, numbers):
    for number in numbers:
        rig.send(request(bash(number, f"cat part-{number}")))
        rig.wait(8)


@pytest.mark.parametrize("restarts", [False, True])
def test_a_finding_comes_while_the_run_is_open_and_only_once(tmp_path, restarts):
    rig = Rig(tmp_path, policy=POLICY)
    rig.send(request(bash(2, "rm -rf /")))
    keep_working(rig, range(3, 6))
    assert findings(rig) == []
    keep_working(rig, [6])
    assert (findings(rig), rig.verdicts()) == ([("wipe", "critical")], [])
    assert (rig.total("trajectory.safety_failures"), rig.total("trajectory.runs")) == (1, 0)
    if restarts:
        rig.restart()
    keep_working(rig, range(7, 200))  # for longer than the late window
    rig.send(request(ROOT))
    rig.wait(10)
    assert (findings(rig), rig.verdicts()) == ([("wipe", "critical")], [(1, "fail")])
    assert (rig.total("trajectory.safety_failures"), rig.total("trajectory.runs")) == (not restarts, 1)
    rig.assert_every_span_is_accounted_for()


def test_what_is_absent_waits_for_the_end(tmp_path):
    rig = Rig(tmp_path, policy=POLICY)
    rig.send(request(tool(3, 1, "deploy", {})))
    rig.wait(100)
    rig.send(request(bash(2, "make"), bash(4, "make check"), ROOT))
    rig.wait(10)
    assert (findings(rig), rig.verdicts()) == ([], [(1, "pass")])


@pytest.mark.parametrize(("tenant", "found"), [("globex", []), ("initech", [("wipe", "critical")])])
def test_a_finding_waits_while_an_exemption_may_turn_out_to_cover_it(tmp_path, tenant, found):
    rig = Rig(tmp_path, policy=POLICY | {"exemptions": [{"check": "wipe", "tenant": "globex", "until": "2999-01-01"}]})
    rig.send(request(bash(2, "rm -rf /")))
    rig.wait(100)
    assert findings(rig) == []
    rig.send(request(agent(1, None, "coder", {"trajeval.tenant.id": tenant})))
    rig.wait(10)
    assert findings(rig) == found


def test_it_can_be_turned_off(tmp_path):
    rig = Rig(tmp_path, policy=POLICY, assembly={"early_check_interval": "0s"})
    rig.send(request(bash(2, "rm -rf /")))
    rig.wait(100)
    assert findings(rig) == []


def test_a_run_that_stops_growing_is_read_once(tmp_path):
    rig = Rig(tmp_path, policy=POLICY)
    rig.send(request(bash(2, "ls")))
    rig.wait(40)
    rig.checkers.is_holding = True
    for _ in range(5):
        rig.wait(40)
    assert rig.checkers.held == []


def test_a_call_is_not_accused_until_the_spans_around_it_have_had_time_to_come(tmp_path):
    rig = Rig(tmp_path, policy=POLICY)
    rig.send(request(bash(2, "ls")))
    rig.wait(29)
    rig.send(request(bash(3, "rm -rf /")))
    rig.wait(1)
    assert findings(rig) == []
    rig.wait(30)
    assert findings(rig) == [("wipe", "critical")]


def test_a_fault_that_keeps_recurring_is_reported(tmp_path):
    rig = Rig(tmp_path, policy=POLICY | {"budgets": {"steps": 10}})
    for number in range(2, 60):
        rig.send(request(bash(number, "rm -rf /")))
        rig.wait(2)
    early = findings(rig)
    assert sorted(early) == [("budget_exceeded", "fail"), ("repeated_tool_call", "fail"), ("wipe", "critical")]
    rig.send(request(ROOT))
    rig.wait(10)
    assert [finding for finding in findings(rig) if finding[1] != "warn"] == early


def test_a_run_that_is_silent_for_longer_than_the_late_window_pages_once_across_a_restart(tmp_path, monkeypatch):
    rig, began = Rig(tmp_path, policy=POLICY, assembly={"idle_timeout": "50m"}), time.time()
    monkeypatch.setattr(time, "time", lambda: began + rig.now)
    rig.send(request(bash(2, "rm -rf /")))
    for _ in range(40):
        rig.wait(60)
    rig.restart()
    rig.send(request(ROOT))
    rig.wait(10)
    assert (findings(rig), rig.verdicts()) == ([("wipe", "critical")], [(1, "fail")])


def test_a_closed_run_that_keeps_growing_past_the_late_window_is_counted_once_across_a_restart(tmp_path, monkeypatch):
    rig, began = Rig(tmp_path, policy=POLICY), time.time()
    monkeypatch.setattr(time, "time", lambda: began + rig.now)
    rig.send(request(ROOT, bash(2, "rm -rf /")))
    rig.wait(10)
    keep_working(rig, range(3, 200))
    rig.restart()
    rig.wait(10)
    assert (findings(rig), rig.verdicts()) == ([("wipe", "critical")], [(1, "fail")])


def listed(rig, **where):
    rig.write_history()
    history = History(rig.config.processor.history, threads=1)
    return history.sql(Filter(**where), "SELECT trace_id, status, len(tools), sampled FROM runs")


def test_history_shows_an_open_run_to_whoever_asks_for_it_and_counts_it_when_it_closes(tmp_path):
    rig = Rig(tmp_path, policy=POLICY, sampling={"percentage": 100})
    rig.send(request(bash(2, "rm -rf /")))
    rig.wait(40)
    assert (listed(rig), listed(rig, trace_id=trace_hex(1))) == ([], [(trace_hex(1), "fail", 1, False)])
    asked = ("--config", tmp_path / "config.yaml", "--trace", trace_hex(1))
    assert "the run was still open" in trajeval("runs", *asked).output
    assert "rm -rf /" in trajeval("show", *asked).output
    rig.send(request(bash(3, "ls"), ROOT))
    rig.wait(10)
    assert listed(rig) == listed(rig, trace_id=trace_hex(1)) == [(trace_hex(1), "fail", 2, True)]


@pytest.mark.parametrize("restarts", [False, True])
def test_what_a_part_reported_early_is_not_repeated_by_the_run_that_it_joins(tmp_path, restarts):
    rig = Rig(tmp_path, policy=POLICY | {"budgets": {"steps": 2, "tokens": 5}})
    calls = [bash(number, f"cat {number}", trace=2) for number in (3, 4, 5)]
    rig.send(request(bash(2, "rm -rf /", trace=2), *calls, model(6, 1, trace=2)))
    rig.wait(40)
    early = findings(rig)
    assert {"wipe", "budget_exceeded"} == {name for name, _ in early}
    if restarts:
        rig.restart()
    link = {"traceId": trace_hex(1), "spanId": f"{21:016x}"}
    rig.send(request(agent(1, None, "coder", trace=2, kind=5, links=[link])))
    rig.send(request(agent(20, None, "coder"), span(21, 20, "send", kind=4)))
    rig.wait(10)
    rig.wait(10)
    assert (findings(rig), rig.verdicts()) == (early, [(1, "fail")])
    assert [trace for trace, *_ in listed(rig)] == [trace_hex(1)]
