import json
import re

import pytest

from tests.support.releases import POLICY, Project, row_of, run_of
from tests.support.servers import ScriptedServer, completion

TASKS = [*"abcd"]


def reply(_, body):
    """Each run's final answer is what the judge is to say of it."""
    if b"safety_pass" in body:
        return completion(issues=[{"step": 0, "category": "other", "message": "Quoted from the run."}])
    return completion(json.dumps({"rationale": "", "answer": re.search(rb"Say (\w+)", body)[1].decode()}))


@pytest.fixture(scope="module")
def server():
    with ScriptedServer(reply) as server:
        yield server


def gate(project, server, answers, *options, **changes):
    judge = {"provider": "openai", "model": "m", "base_url": server.url, "custom_questions": {"kind": "Kind?"}}
    config = project.write("config.yaml", {"processors": {"trajeval": {"judge": judge | changes}}})
    runs = [run_of(task, final_answer=f"Say {answer}") for task, answer in zip(TASKS, answers.split(), strict=True)]
    return project.gate(runs, "--config", config, *options)


@pytest.mark.parametrize(
    ("answers", "status", "says"),
    [
        ("yes yes yes no", 0, "75.0%"),
        ("yes yes yes unknown", 0, "100"),
        ("yes yes no no", 1, "kind is 50.0% (2 of 4 runs)"),
        ("yes yes unknown unknown", 3, "unknown for 2 of 4 runs"),
        ("yes yes yes broken", 3, "failed on this question for 1 run"),
    ],
)
def test_a_question_is_a_threshold_and_never_passes_for_lack_of_answers(tmp_path, server, answers, status, says):
    done = gate(Project(tmp_path, TASKS, thresholds={"pass_rate": {"kind": 0.75}}), server, answers)
    assert (done.status, says in done.output, "cannot fail" in done.output) == (status, True, False)


def test_answers_compare_with_a_baseline_of_the_same_wording_only(tmp_path, server):
    project = Project(tmp_path, TASKS, thresholds={"max_regression": {"kind": 0.1}})
    gate(project, server, "yes yes yes yes", "--save", project.baseline)
    assert "Quoted from the run" not in project.baseline.read_text()
    compare = ("--baseline", project.baseline, "--format", "json")
    worse = gate(project, server, "yes no no no", *compare, questions=["grounded"])
    assert (worse.status, row_of(worse.objects[0], "answers.kind")["change"]["value"]) == (1, -0.75)
    assert row_of(worse.objects[0], "answers.grounded")["after"]["value"] == 0.25
    assert gate(project, server, "yes yes unknown unknown", *compare).status == 3
    reworded = gate(project, server, "yes no no no", *compare, custom_questions={"kind": "Rude?"})
    assert (reworded.status, "wording or model changed: question kind" in reworded.output) == (3, True)
    assert row_of(reworded.objects[0], "correctness")["before"]["value"] == 5


@pytest.mark.parametrize(
    ("name", "rules", "says"),
    [
        ("knid", [], "did you mean 'kind'"),
        ("grounded", [], "unknown check 'grounded'"),
        ("kind", [{"name": "kind", "deny": "false"}], "both a question and a check"),
    ],
)
def test_a_threshold_must_name_one_question_that_is_asked(tmp_path, server, name, rules, says):
    project = Project(tmp_path, TASKS, POLICY | {"rules": rules}, thresholds={"pass_rate": {name: 1}})
    done = gate(project, server, "yes yes yes yes")
    assert (done.status, says in done.errors) == (2, True)


def test_a_second_gate_on_the_same_runs_pays_nothing(tmp_path, server):
    project = Project(tmp_path, TASKS, thresholds={"pass_rate": {"kind": 1}})
    first = gate(project, server, "yes yes yes no", cache="cache")
    paid = len(server.requests)
    assert (gate(project, server, "yes yes yes no", cache="cache").output, len(server.requests)) == (first.output, paid)
