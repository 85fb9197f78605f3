"""Tasks of several turns, with a real process for each turn."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.cli import trajeval
from tests.support.releases import LOOKUP, Project, call, golden_of, row_of, run_of

POLICY = {"tools": {"issue_refund": {"effect": "write", "requires": ["get_order"]}}}
REFUND, TURNS = call("issue_refund", {"order_id": "7"}), ["Refund order 7.", "Yes."]
EVERY = {"pass_rate": {"conversations_passed": 1}}


def agent(mode):
    return shlex.join([sys.executable, "-S", str(Path(__file__).with_name("turn_agent.py")), mode])


def adk_turn(text, tool):
    uses = [{"name": tool, "args": {"order_id": "7"}}]
    return {"user_content": {"parts": [{"text": text}]}, "intermediate_data": {"tool_uses": uses}}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path, [], POLICY, thresholds=EVERY)
    turns = [*map(adk_turn, TURNS, ("get_order", "issue_refund"))]
    project.write("goldens/set.json", {"eval_cases": [{"eval_id": "refund", "conversation": turns}]})
    return project


def test_an_adk_case_runs_in_order_with_its_history_and_each_trial_apart(project):
    project.configure(thresholds=EVERY, trials=2, tasks=[{"id": "refund/2"}, {"id": "refund/1"}])
    done = project.run(agent("careful"), "--json", "result.json")
    assert done.status == 0, done.output
    histories = [json.loads(path.read_text()) for path in Path().glob("*.2.seen")]
    assert [[one["role"] for one in history] for history in histories] == [
        ["user", "assistant", "tool", "assistant"]
    ] * 2
    [again] = trajeval("gate", "--suite", project.suite, "result.json", "--format", "json").objects
    assert (again["status"], [len(task["runs"]) for task in again["tasks"] + again["conversations"]]) == (
        "pass",
        [2] * 3,
    )


def test_one_wrong_turn_fails_the_whole(project):
    [result] = project.run(agent("hasty"), "--format", "json").objects
    assert [row_of(result, name)["after"]["value"] for name in ("passed", "conversations_passed")] == [0.5, 0]
    assert result["status"] == "fail"


def test_a_turn_is_not_run_after_one_that_crashed(project):
    done = project.run(agent("crash"))
    assert (done.status, "refund/2: it was not run, as turn 1" in done.output) == (3, True)
    assert list(Path().glob("*.2.seen")) == []


def test_a_turn_that_is_listed_alone_still_follows_those_before_it(project):
    project.configure(tasks=[{"id": "refund/2", "critical": True}])
    assert project.run(agent("careful")).status == 0


def test_a_transcript_with_several_user_messages_is_a_conversation(project):
    def calling(tool):
        return {
            "role": "assistant",
            "tool_calls": [{"id": tool, "function": {"name": tool, "arguments": '{"order_id": "7"}'}}],
        }

    first, second = ({"role": "user", "content": text} for text in TURNS)
    project.write(
        "goldens/set.json", {"id": "refund", "messages": [first, calling("get_order"), second, calling("issue_refund")]}
    )
    [result] = project.run(agent("careful"), "--format", "json").objects
    assert (result["status"], row_of(result, "golden_path")["after"]["value"]) == ("pass", 1)


@pytest.mark.parametrize(("second", "status"), [([REFUND], 0), ([], 1)])
def test_a_golden_of_the_whole_grades_recorded_turns_together(tmp_path, second, status):
    golden = golden_of("refund", steps=[LOOKUP, REFUND], expect={"match": "exact"})
    project = Project(tmp_path, [golden], tasks=[{"id": "refund", "turns": TURNS, "critical": True}])
    assert project.gate([run_of("refund/2", steps=second), run_of("refund/1")]).status == status
    assert project.gate([run_of("refund", steps=[LOOKUP, *second])]).status == status
