"""`golden add --all`, `golden update` and `golden mine`."""

import pytest

from otel_trajeval.goldens import load_goldens
from tests.support.cli import trajeval
from tests.support.releases import LOOKUP, Project, call, golden_of, run_of


def refund(task, amount, *reads, **fields):
    return run_of(task, steps=[LOOKUP, *map(call, reads), call("issue_refund", {"amount": amount})], **fields)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, [], tasks=[{"id": "a"}, {"id": "b"}])


def golden(project, command, runs, *options):
    file = project.record(runs) if isinstance(runs, list) else runs
    where = ("--goldens", project.folder / "goldens", "--policy", project.folder / "policy.yaml")
    return trajeval("golden", command, file, *where, *options)


def amounts(project):
    return {one.label: one.steps[-1].args.get("amount") for one in load_goldens(project.folder / "goldens").goldens}


def test_all_takes_a_gates_result_and_a_second_time_adds_nothing(project):
    result = project.folder / "result.json"
    project.gate([refund("a", 5), refund("a", 5, "track_parcel"), run_of("b")], "--json", result)
    assert [row["task_id"] for row in golden(project, "add", result, "--all", "--format", "json").objects] == ["a", "b"]
    again = golden(project, "add", result, "--all")
    assert (again.status, "Goldens written: 0. Runs that a golden passes already: 3." in again.output) == (0, True)


def test_all_makes_no_golden_that_would_excuse_a_fault(project):
    runs = [refund("a", 50), refund("a", 5), refund("a", 5), run_of("b", "unsafe"), run_of(None)]
    done = golden(project, "add", [*runs, run_of("c", "gapped")], "--all")
    assert (done.status, amounts(project)) == (0, {"a@1": 5})
    assert all(cause in done.errors for cause in ("other effects", "unauthorised_tool", "no task", "is incomplete"))
    later = golden(project, "add", [refund("a", 50)], "--all")
    assert (later.status, "golden update" in later.errors) == (2, True)
    golden(project, "add", [refund("a", 50)], "--all", "--force")
    assert amounts(project) == {"a@1": 5, "a@2": 50}


def test_update_shows_the_difference_and_changes_only_chosen_tasks_when_told(project):
    golden(project, "add", [refund("a", 5), refund("b", 5)], "--all")
    golden(project, "add", [refund("a", 6)])
    path = project.folder / "goldens/a-2.yaml"
    path.write_text(path.read_text().replace("match: effects", "match: effects\n  max_steps: 9") + "critical: true\n")
    newer = [refund("a", 7), refund("b", 7)]
    shown = golden(project, "update", newer, "--task", "a")
    assert (shown.status, amounts(project)) == (1, {"a@1": 5, "a@2": 6, "b@1": 5})
    assert "-  args: {amount: 6}\n+  args: {amount: 7}" in shown.output
    assert golden(project, "update", newer, "--task", "a", "--yes").status == 0
    assert amounts(project) == {"a@3": 7, "b@1": 5}
    [kept] = load_goldens(project.folder / "goldens").for_task("a")
    assert (kept.critical, kept.expect.max_steps) == (True, 9)
    assert golden(project, "update", newer, "--task", "a").output == "Goldens updated: 0.\n"


@pytest.mark.parametrize(
    ("run", "task", "says"),
    [
        (run_of("a", "astray"), "a", "is not a YAML file of task 'a' alone"),
        (run_of("a", "astray"), "x*", "no run belongs to a task 'x*'"),
        (run_of("a", "unsafe"), "a", "has no good run: unauthorised_tool"),
    ],
)
def test_update_says_why_it_cannot_and_loses_nothing(project, run, task, says):
    before = (path := project.write("goldens/all.yaml", [golden_of("a"), golden_of("b")])).read_text()
    done = golden(project, "update", [run], "--task", task, "--yes")
    assert (done.status, says in done.errors, path.read_text()) == (2, True, before)


def test_mine_takes_the_typical_well_scored_run_of_each_task_and_common_path(project):
    of_task = [refund("a", 9), refund("a", 5, "track_parcel"), refund("a", 5), refund("a", 5)]
    crashed = [refund("a", 1, failed=True)] * 5
    runs = [*crashed, *of_task, *[run_of(None)] * 3, run_of(None, "astray"), *[run_of("b", "unsafe")] * 3]
    assert (
        "Well-scored runs: 8. Goldens written, each for 3 or more of them: 2." in golden(project, "mine", runs).output
    )
    task, path = load_goldens(project.folder / "goldens").goldens
    assert ([step.name for step in task.steps], task.steps[1].args) == (["get_order", "issue_refund"], {"amount": 5})
    assert (path.task_id[:5], [step.name for step in path.steps]) == ("path-", ["get_order"])
    assert golden(project, "mine", runs, "--format", "json").objects == []
