"""What one service or one slow check may do to the others."""

import pytest

from tests.support.service import Rig
from tests.support.spans import agent, request, tool


def rootless(trace):
    return request(tool(2, 1, "get_order", {}, trace=trace), service="noisy")


def whole(trace, service="quiet"):
    return request(
        agent(1, None, "orders_agent", trace=trace), tool(2, 1, "get_order", {}, trace=trace), service=service
    )


def test_a_flood_of_rootless_traces_is_refused_and_evicted_alone(tmp_path):
    rig, flood, refused = Rig(tmp_path, assembly={"max_open_runs": 100}), iter(range(1000, 9000)), 0
    rig.send(request(tool(2, 1, "get_order", {}, trace=500), service="quiet"))  # the oldest open run
    for trace in range(1, 61):
        refused += sum(rig.send(rootless(next(flood))) is not None for _ in range(8))
        if trace % 2:
            assert rig.send(whole(trace)) is None
        rig.wait(1)
    assert refused > 100 and rig.total("trajeval.traces.closed", reason="evicted") > 0
    # Refusing the flood has not stopped the other service's clock.
    assert [verdict for verdict in rig.verdicts() if verdict[0] < 1000] == [(n, "pass") for n in range(1, 52, 2)]
    rig.send(request(agent(1, None, "orders_agent", trace=500), service="quiet"))
    rig.wait(10)
    assert (500, "pass") in rig.verdicts()
    rig.assert_every_span_is_accounted_for()


def test_a_small_service_does_not_wait_behind_a_large_one_s_backlog(tmp_path):
    rig = Rig(tmp_path)
    rig.send(b"".join(whole(trace, "noisy") for trace in range(2, 300)))
    rig.send(whole(1))
    rig.wait(10)
    assert rig.verdicts().index((1, "pass")) <= 64


@pytest.mark.parametrize("restarts", [False, True])
def test_spans_are_taken_while_their_run_is_being_checked(tmp_path, restarts):
    rig = Rig(tmp_path)
    rig.send(whole(1))
    rig.checkers.is_holding = True
    rig.wait(10)
    assert rig.send(request(tool(3, 1, "search_docs", {}), service="quiet")) is None
    rig.checkers.release()
    rig.wait(0)
    assert rig.verdicts() == [(1, "pass")]
    if restarts:
        rig.restart()
    rig.wait(10)
    assert rig.events() == [(1, "trajectory.checks", "pass"), (1, "unauthorised_tool", "critical")]
    rig.assert_every_span_is_accounted_for()


def test_a_run_that_was_being_checked_at_a_crash_is_checked_after_it(tmp_path):
    rig = Rig(tmp_path)
    rig.send(whole(1))
    rig.checkers.is_holding = True
    rig.wait(10)
    rig.restart()
    rig.wait(10)
    assert rig.verdicts() == [(1, "pass")]
