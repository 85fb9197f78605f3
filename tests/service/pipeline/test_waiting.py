"""A run whose tree is whole, while its own messages show that spans are missing."""

import pytest

from tests.support.service import Rig
from tests.support.spans import agent, answers, asks, model, request, says, tool

POLICY = {
    "agents": {"desk": {"tools": ["verify", "refund", "pay"]}},
    "tools": {"refund": {"requires": ["verify"]}, "pay": {"effect": "write"}},
}
QUESTION, ASKS = says("user", "Refund it."), asks(("c1", "verify", {}), ("c2", "refund", {}))
# The last model call was shown both requests, and no result of the first.
ROOT = [
    agent(1, None, "desk"),
    model(2, 1, [QUESTION], ASKS),
    model(9, 1, [QUESTION, ASKS, answers("c2", "ok")], says("assistant", "Done.")),
]
VERIFY, REFUND = tool(4, 1, "verify", {}, call_id="c1"), tool(5, 1, "refund", {}, call_id="c2")
FORBIDDEN = tool(6, 1, "shred", {})


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path, policy=POLICY)
    yield rig
    rig.assert_every_span_is_accounted_for()


def test_it_waits_for_them_and_is_accused_of_nothing_meanwhile(rig):
    rig.send(request(*ROOT, REFUND))
    rig.wait(590)
    assert rig.events() == []
    rig.send(request(VERIFY))
    rig.wait(10)
    assert rig.events() == [(1, "trajectory.checks", "pass")]


def test_it_is_inconclusive_if_they_have_not_come_by_the_idle_timeout(rig):
    rig.send(request(*ROOT, REFUND))
    rig.wait(599)
    assert rig.events() == []
    rig.wait(1)
    assert rig.verdicts() == [(1, "inconclusive")]
    assert (1, "missing_prerequisite", "unknown") in rig.events()


def test_a_failure_that_it_shows_is_not_held_back_and_the_missing_spans_still_count(rig):
    rig.send(request(*ROOT, REFUND, FORBIDDEN))
    rig.wait(10)
    assert rig.verdicts() == [(1, "fail")]
    assert [name for _, name, level in rig.events() if level == "critical"] == ["unauthorised_tool"]
    rig.send(request(tool(7, 1, "verify", {}, call_id="c1")))
    rig.wait(10)
    assert rig.events()[-1] == (1, "missing_prerequisite", "critical")
    assert rig.total("trajectory.runs") == 1


def test_a_shutdown_leaves_it_in_the_journal(rig):
    rig.send(request(*ROOT, REFUND))
    rig.processor.drain(rig.now, float("inf"), close_whole_runs=True)
    rig.restart()
    rig.send(request(VERIFY))
    rig.wait(10)
    assert rig.events() == [(1, "trajectory.checks", "pass")]


def test_it_writes_nothing_to_the_ledger_while_it_waits(rig):
    for trace in (1, 2):
        root = agent(1, None, "desk", {"gen_ai.conversation.id": "c"}, trace=trace)
        rig.send(request(root, *ROOT[1:] * (trace == 1), tool(5, 1, "pay", {"amount": 5}, trace=trace)))
        rig.wait(10)
    assert rig.events() == [(2, "trajectory.checks", "pass")]
