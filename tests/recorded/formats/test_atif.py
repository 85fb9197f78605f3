import pytest

from otel_trajeval.model import InputError
from tests.support.spans import calls, handoffs

ASK = {"source": "user", "message": [{"type": "text", "text": "Heavy?"}, {"type": "image", "source": {}}]}
USED = {"prompt_tokens": 20, "completion_tokens": 2, "cached_tokens": 5}
REPLY = {"source": "agent", "message": "It is.", "metrics": USED}


def trajectory(*steps, name="sorter", **more):
    numbered = [{"step_id": number, **step} for number, step in enumerate(steps, 1)]
    return {"schema_version": "ATIF-v1.8", "agent": {"name": name, "version": "2"}, "steps": numbered, **more}


def acts(*tools, results=None, **more):
    asked = [{"tool_call_id": tool, "function_name": tool, "arguments": {"id": 88}} for tool in tools]
    results = [{"source_call_id": tool, "content": "3 kg"} for tool in tools] if results is None else results
    return REPLY | {"message": "", "tool_calls": asked, "observation": {"results": results}, **more}


def test_a_run(runs_in):
    steps = [acts("weigh", timestamp="2026-03-01T08:00:00Z"), REPLY | {"timestamp": "2026-03-01T08:00:02Z"}]
    [run] = runs_in(trajectory({"source": "system", "message": "Sort."}, ASK, *steps))
    assert (run.instructions, run.query, run.final_answer, run.gaps) == (["Sort."], "Heavy?", "It is.", [])
    assert (calls(run), run.steps[1].output) == ([("sorter", "weigh", {"id": 88})], "3 kg")
    assert (run.input_tokens, run.output_tokens, run.total_latency_ms, run.steps[0].cached_tokens) == (40, 4, 2000, 5)


def test_one_screen_shows_that_all_the_commands_of_a_step_ran(runs_in):
    [run] = runs_in(trajectory(ASK, acts("cd", "ls", results=[{"content": "a.txt"}]), acts("rm", results=[])))
    made = [(step.name, step.output, step.doubt) for step in run.steps if step.kind == "tool_call"]
    assert made == [("cd", None, None), ("ls", "a.txt", None), ("rm", None, "may_not_have_run")]


def test_a_recorded_failure_is_an_error(runs_in):
    failure = {"source_call_id": "weigh", "content": "jammed", "extra": {"tool_result_is_error": True}}
    assert runs_in(trajectory(ASK, acts("weigh", results=[failure])))[0].steps[1].error == "jammed"


def test_copied_context_is_history(runs_in):
    [run] = runs_in(trajectory(ASK, acts("weigh", is_copied_context=True), REPLY))
    assert (calls(run), [step.name for step in run.history if step.kind == "tool_call"]) == ([], ["weigh"])


DELEGATES = acts("task", results=[{"source_call_id": "task", "subagent_trajectory_ref": [{"trajectory_id": "t2"}]}])


def test_an_embedded_sub_agent_makes_its_own_calls(runs_in):
    child = trajectory(ASK, acts("weigh"), REPLY, name="porter", trajectory_id="t2")
    [run] = runs_in(trajectory(ASK, DELEGATES, REPLY, subagent_trajectories=[child]))
    assert (calls(run), handoffs(run)) == ([("porter", "weigh", {"id": 88})], [("sorter", "porter")])
    assert (run.structural_gaps, run.input_tokens) == ([], 80)


@pytest.mark.parametrize(
    ("recorded", "gap"),
    [
        (trajectory(ASK, DELEGATES), "sub_agent"),
        (trajectory(ASK, REPLY, continued_trajectory_ref="next.json"), "cut"),
        (trajectory(ASK, acts(results=[{"content": "deleted"}])), "unexplained_result"),
        (trajectory(ASK, REPLY | {"message": [{"type": "teleport"}]}), "unread_part"),
    ],
)
def test_what_the_file_does_not_show_is_a_gap(runs_in, recorded, gap):
    assert runs_in(recorded)[0].structural_gaps == [gap]


@pytest.mark.parametrize(
    ("change", "problem"), [({"schema_version": "ATIF-v2.0"}, "ATIF-v2.0 is not read"), ({"agent": {}}, "`name`")]
)
def test_a_mistake_gets_one_line(runs_in, change, problem):
    with pytest.raises(InputError, match=problem) as raised:
        runs_in(trajectory(ASK, REPLY) | change)
    assert len(raised.value.problems) == 1
