from tests.support.service import CLOSE_WHOLE, Rig
from tests.support.spans import agent, request, tool


def test_each_call_is_counted_once_by_its_result_and_timed(tmp_path):
    rig = Rig(tmp_path, policy={}, assembly=CLOSE_WHOLE)
    calls = (
        tool(2, 1, "look_up"),
        tool(3, 1, "look_up", error="503"),
        tool(4, 1, "look_up"),
        tool(5, 1, "pay", at=(5, 9)),
    )
    rig.send(request(*calls, agent(1, 0, "helper")))
    rig.wait(1)
    rig.send(request(tool(6, 1, "late")))
    rig.wait(1)
    metrics = {
        one.name: one for scope in rig.metrics.snapshot().resource_metrics[0].scope_metrics for one in scope.metrics
    }

    def labels(point):
        return tuple(pair.value.string_value for pair in point.attributes[2:])

    assert {labels(point): point.as_int for point in metrics["trajectory.tool.results"].sum.data_points} == {
        ("helper", "look_up", "ok"): 2,
        ("helper", "look_up", "error"): 1,
        ("helper", "pay", "ok"): 1,
        ("helper", "pay", "error"): 0,
    }
    durations = metrics["trajectory.tool.duration"].histogram.data_points
    assert {labels(point): (point.count, point.sum) for point in durations} == {
        ("look_up",): (3, 1.5),
        ("pay",): (1, 4),
    }
