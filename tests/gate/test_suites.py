import json

import pytest

from otel_trajeval.gate.plan import plan_of
from otel_trajeval.gate.suite import load_suite
from tests.support.cli import trajeval
from tests.support.releases import Project, golden_of, run_of

QUESTION, ARGS = "Where is order 7?", {"order_id": "7"}
FOREIGN = {
    "desk.evalset.json": {
        "eval_set_id": "desk",
        "eval_cases": [
            {
                "eval_id": "status",
                "conversation": [
                    {
                        "user_content": {"parts": [{"text": QUESTION}]},
                        "intermediate_data": {"tool_uses": [{"name": "get_order", "args": ARGS}]},
                    }
                ],
            }
        ],
    },
    "status.json": [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "tool_calls": [{"function": {"name": "get_order", "arguments": json.dumps(ARGS)}}]},
    ],
    "cases.jsonl": {"id": "status", "input": QUESTION, "expected_tools": ["get_order"], "category": "orders"},
}


def planned(suite):
    return [turn for script in plan_of(load_suite(suite), ()).scripts for turn in script.turns]


@pytest.mark.parametrize("key", ["tasks", "goldens"])
@pytest.mark.parametrize("name", FOREIGN)
def test_another_tools_cases_are_tasks(tmp_path, name, key):
    project = Project(tmp_path, ["unrelated"], **{key: name}, thresholds={"pass_rate": {"golden_path": 1}})
    project.write(name, FOREIGN[name])
    [(task, text)] = planned(project.suite)
    assert (task.id, text, task.slice) == ("status", QUESTION, "orders" if "cases" in name else None)
    assert [project.gate([run_of("status", path)]).status for path in ("good", "astray")] == [0, 1]


@pytest.mark.parametrize("name", FOREIGN)
def test_such_a_file_given_as_the_suite_is_told_where_it_belongs(tmp_path, name):
    project = Project(tmp_path, "a")
    done = trajeval("gate", "--suite", project.write(name, FOREIGN[name]), project.record([run_of("status")]))
    assert (done.status, f"`tasks: {name}`" in done.errors) == (2, True), done.errors


def test_a_task_takes_from_its_golden_what_it_does_not_say(tmp_path):
    goldens = [golden_of(task, slice="orders", critical=True) for task in ("a", "7")]
    tasks = [{"id": "a", "input": "Mine", "slice": "own", "critical": False, "trials": 1}, {"id": 7}]
    found = planned(Project(tmp_path, goldens, tasks=tasks, trials=3).suite)
    assert [(task.id, text, task.slice, task.critical, task.trials) for task, text in found] == [
        ("a", "Mine", "own", False, 1),
        ("7", QUESTION, "orders", True, 3),
    ]


def test_a_task_with_no_golden_beside_tasks_that_have_one_is_named(tmp_path):
    project = Project(tmp_path, ["refund", "status"], tasks=[{"id": "refnud"}, {"id": "status"}])
    assert "No golden is for refnud" in project.gate([run_of("refnud"), run_of("status")]).output


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "the suite is empty"),
        ("tasks: []\ngoldens: goldens", "suite.yaml:1: tasks: the suite is empty"),
        ("goldens: empty", "the suite is empty"),
        ("goldens: nowhere", "nowhere: no such folder"),
        ("tasks: [{id: a}, {id: a}]", "tasks[1].id: task 'a' appears twice"),
        ("tasks: [{input: hello}]", "missing key 'id'"),
        ("tasks: [{id: ' '}]", "a task needs an id"),
        ('tasks: [{id: "a\\0"}]', "cannot hold a NUL"),
        ("tasks: [{id: a, trials: 0}]", "tasks[0].trials"),
        ("tasks: [{id: a, critcal: true}]", "did you mean 'critical'?"),
        (
            "goldens: goldens\nthresholds:\n  pass_rate: {redundant_calls: 0.9}",
            ":3: thresholds.pass_rate.redundant_calls",
        ),
        ("goldens: goldens\nthresholds: {pass_rate: {redundant_call: 90}}", "<= 1"),
        ("goldens: goldens\nthresholds: {pass_rate: {redundant_call: .nan}}", "pass_rate.redundant_call"),
        ("goldens: goldens\nthresholds: {median: {speed: 4}}", "expected one of: correctness, economy, efficiency"),
        ("goldens: goldens\nthresholds: {slices: {payments: {}}}", "unknown slice 'payments'"),
        ("goldens: goldens\nconfidence: 95", "confidence"),
        ("goldens: goldens\nconfidence: 0.9\nthresholds: {confidence: 0.95}", "confidence is set twice"),
        ("goldens: goldens\ntimeout: 0", "must be longer than 0"),
    ],
)
def test_a_mistake_in_the_suite_is_bad_input(tmp_path, text, says):
    project = Project(tmp_path, "a")
    (tmp_path / "empty").mkdir()
    project.write("suite.yaml", text)
    done = project.gate([run_of("a")])
    assert (done.status, done.output, says in done.errors) == (2, "", True), done.errors


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ((), "gate needs recorded runs"),
        (("--run", " "), "gate needs recorded runs"),
        (("--run", "touch ran", "--timeout", "soon"), "--timeout: expected a duration"),
        (("--run", "touch ran", "--timeout", "0"), "--timeout: must be longer than 0"),
        (("--run", "touch ran", "--junit", "goldens"), "it is a folder"),
        (("--run", "touch ran", "--save", "suite.yaml/x"), "cannot write"),
        (("--run", "touch ran", "--json", "out", "--save", "./out"), "is named for two things"),
        (("--run", "touch ran", "--save", "suite.yaml"), "is named for two things"),
        (("--run", "touch ran", "--baseline", "b.json", "--json", "b.json"), "is named for two things"),
    ],
)
def test_bad_usage_is_refused_before_the_agent_runs(tmp_path, monkeypatch, options, says):
    monkeypatch.chdir(Project(tmp_path, "a").folder)
    done = trajeval("gate", "--suite", "suite.yaml", *options)
    assert (done.status, says in done.errors, (tmp_path / "ran").exists()) == (2, True, False), done.errors
