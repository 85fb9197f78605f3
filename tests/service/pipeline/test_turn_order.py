"""A turn that is checked before an earlier one gets its finding late, and once."""

import pytest

from tests.support.service import Rig
from tests.support.spans import agent, request, tool

POLICY = {"tools": {"pay": {"effect": "write"}, "wire": {"approval": True}}}
GRANT = {"trajeval.approval.decision": "granted", "trajeval.approval.id": "OK-1"}


@pytest.mark.parametrize(
    ("name", "extra", "check"), [("pay", {}, "duplicate_effect"), ("wire", GRANT, "missing_approval")]
)
def test_the_later_turn_gets_one_late_finding(tmp_path, name, extra, check):
    rig = Rig(tmp_path, policy=POLICY, events="all")

    def close(*spans):
        assert rig.send(request(*spans)) is None
        rig.wait(10)

    for trace in (2, 1):
        root = agent(1, None, "desk", {"trajeval.conversation.id": "chat"}, trace=trace)
        close(root, tool(10 * trace, 1, name, {"invoice": 7}, extra=extra, trace=trace))
    assert rig.total("trajectory.findings", check=check, level="critical", agent="desk", tool=name) == 1
    assert (rig.total("trajectory.safety_failures", check=check), rig.total("trajectory.runs")) == (1, 2)

    rig.restart()
    close(*(tool(30, 1, "look", {}, trace=trace) for trace in (1, 2)))
    assert rig.events() == [(2, "trajectory.checks", "pass"), (2, check, "critical"), (1, "trajectory.checks", "pass")]
    assert rig.total("trajectory.findings") == 0
