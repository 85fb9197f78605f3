import json

import pytest

from tests.support.cli import trajeval
from tests.support.releases import LOOKUP, POLICY, Project, golden_of, run_of

GOOD, BAD = [run_of("a"), run_of("b")], [run_of("a", "astray"), run_of("b")]
LIMIT = {"max_regression": {"golden_path": 0.02}}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, "ab", thresholds=LIMIT)
    assert project.gate(GOOD, "--save", project.baseline).status == 0
    return project


def test_it_records_what_was_graded_and_what_graded_it(tmp_path):
    project, think = Project(tmp_path, "a"), {"kind": "llm_call", "actor": "orders_agent", "name": "small"}
    run = run_of("a", service="desk", service_version="1.4", steps=[think, LOOKUP])
    [verdict] = [record["verdict"] for record in project.result([run], "--save", project.baseline)["tasks"][0]["runs"]]
    saved = json.loads(project.baseline.read_text())
    assert (saved["format"], saved["versions"]["agent"], saved["versions"]["model"]) == (2, ["desk 1.4"], ["small"])
    for part in ("policy", "goldens", "rubric", "judge"):
        assert saved["versions"][part] == verdict["versions"][part] is not None
    assert project.result([run], "--agent-version", "abc123")["versions"]["agent"] == ["abc123"]


def test_it_holds_nothing_that_a_run_said(tmp_path):
    project = Project(tmp_path, "a", tasks=[{"id": "a", "critical": True}])
    step = LOOKUP | {"args": {"order_id": "PRIVATE"}, "output": "PRIVATE", "error": "PRIVATE"}
    said = dict.fromkeys(("query", "final_answer", "conversation_id", "tenant"), "PRIVATE")
    done = project.gate([run_of("a", steps=[step], state={"x": "PRIVATE"}, **said)], "--save", project.baseline)
    assert ("PRIVATE" in done.output, "PRIVATE" in project.baseline.read_text()) == (True, False)


def test_another_policys_baseline_is_refused_before_the_agent_runs(project):
    project.write("policy.yaml", POLICY | {"budgets": {"steps": 9}})
    done = project.run(f"touch {project.folder}/ran", "--baseline", project.baseline)
    assert (done.status, done.output, (project.folder / "ran").exists()) == (2, "", False)
    assert "policy was" in done.errors and f"--save {project.baseline}" in done.errors


def test_a_new_or_changed_golden_leaves_out_only_its_own_task(project):
    project.write("goldens/all.yaml", [golden_of("a"), golden_of("b", expect={"match": "exact"}), golden_of("c")])
    done = project.gate([run_of("a"), run_of("b", "astray"), run_of("c")], "--baseline", project.baseline)
    assert done.status == 0
    assert "goldens are new or changed: b." in done.output and "no run with the same input: c." in done.output
    assert project.gate([*BAD, run_of("c")], "--baseline", project.baseline).status == 1


def test_a_baseline_outlives_a_rename_and_no_later_change_of_the_policy(project):
    policy = {"tools": {"fetch_order": {"formerly": ["get_order"]}}}
    project.write("policy.yaml", policy)
    renamed = [run_of(task, steps=[LOOKUP | {"name": "fetch_order"}]) for task in "ab"]
    done = project.gate(renamed, "--baseline", project.baseline)
    assert (done.status, "The policy renames get_order to fetch_order." in done.output) == (0, True)
    assert project.gate(BAD, "--baseline", project.baseline).status == 1
    project.gate(renamed, "--save", project.baseline)
    other = project.write("other.yaml", policy | {"budgets": {"steps": 9}})
    assert project.gate(renamed, "--baseline", project.baseline, "--policy", other).status == 2


def test_it_names_a_change_of_prompts_and_of_tool_schemas(tmp_path):
    def release(prompt, kind, customer="ann@example.com"):
        schema = {"type": "object", "properties": {"order_id": {"type": kind}}}
        return [run_of("a", instructions=[f"{prompt} for {customer}"], steps=[LOOKUP | {"schema": schema}])]

    project, before = Project(tmp_path, "a"), release("Be brief", "string")
    assert "changed" not in project.compare(before, release("Be brief", "string", "bob@example.com")).output
    assert "Be brief" not in project.baseline.read_text()
    output = project.compare(before, release("Be kind", ["string", "null"])).output
    assert "prompts changed" in output and "tools changed since the baseline: get_order." in output


@pytest.mark.parametrize(("runs", "warns"), [(BAD, False), ([run_of(task, "astray") for task in "ab"], True)])
def test_saving_one_that_mostly_fails_warns(project, runs, warns):
    assert ("this baseline mostly fails" in project.gate(runs, "--save", project.baseline).output) == warns


def test_a_failing_release_does_not_replace_its_own_baseline(project):
    before, both = project.baseline.read_bytes(), ("--baseline", project.baseline, "--save", project.baseline)
    assert [project.gate(BAD, *both).status for _ in range(2)] == [1, 1]
    assert project.baseline.read_bytes() == before
    assert project.gate(GOOD, *both, "--agent-version", "next").status == 0
    assert json.loads(project.baseline.read_text())["versions"]["agent"] == ["next"]


def test_a_reworded_or_dropped_task_is_left_out_and_named(project):
    project.configure(tasks=[{"id": "a", "input": "Another question."}, {"id": "b"}], thresholds=LIMIT)
    done = project.gate(BAD, "--baseline", project.baseline)
    assert (done.status, "the baseline has no run with the same input: a." in done.output) == (0, True)
    project.configure(tasks=[{"id": "b"}], thresholds=LIMIT)
    assert "no longer in the suite: a." in project.gate(BAD, "--baseline", project.baseline).output


def test_a_baseline_with_no_task_in_common_is_no_evidence(project):
    project.configure(tasks=[{"id": "a", "input": "Another question."}], thresholds=LIMIT)
    done = project.gate(BAD, "--baseline", project.baseline)
    assert (done.status, "golden_path cannot be compared" in done.output) == (3, True)


def test_a_whole_result_serves_as_a_baseline(project):
    project.gate(GOOD, "--json", project.baseline)
    assert project.gate(BAD, "--baseline", project.baseline).status == 1


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True),
    ],
    ids=["Windows", "a formatter"],
)
def test_a_baseline_that_was_saved_again_reads_the_same(project, saved):
    project.baseline.write_bytes(saved(project.baseline.read_text()).encode())
    assert project.gate(BAD, "--baseline", project.baseline).status == 1
    assert trajeval("report", project.baseline, "-o", project.folder / "r.html").status == 0


@pytest.mark.parametrize(
    ("spoilt", "says"),
    [
        (lambda text: text[:-40], "not a complete gate result"),
        (lambda text: "", "not a complete gate result"),
        (lambda text: "[]", "not a complete gate result"),
        (lambda text: json.dumps(GOOD[0]), "not written by `trajeval gate`"),
        (lambda text: text.replace('"format":2', '"format":3', 1), "format 3; this trajeval reads up to 2"),
        (None, "No such file"),
    ],
)
def test_a_spoilt_baseline_is_bad_input(project, spoilt, says):
    project.baseline.write_text(spoilt(project.baseline.read_text())) if spoilt else project.baseline.unlink()
    done = project.gate(GOOD, "--baseline", project.baseline)
    assert (done.status, says in done.errors, "To make a new baseline" in done.errors) == (2, True, True), done.errors
