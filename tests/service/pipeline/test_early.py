"""Findings on runs that are still open."""

import pytest

from tests.support.service import Rig
from tests.support.spans import agent, request, tool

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
