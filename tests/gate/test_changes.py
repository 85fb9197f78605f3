import json

from tests.support.releases import LOOKUP, POLICY, Project, call, run_of

TASKS = [f"task-{number}" for number in range(16)]
SENTENCE = "`issue_refund` follows `get_order` in 0% of runs; it was 100%."


def runs(*steps, tasks=TASKS, trials=1):
    return [run_of(task, steps=list(steps)) for task in tasks for _ in range(trials)]


def project_of(folder, baseline):
    project = Project(folder, [], tasks=[{"id": task} for task in dict.fromkeys(run["task_id"] for run in baseline)])
    assert project.gate(baseline, "--save", project.baseline).status == 0
    return project


def test_every_output_lists_what_changed_and_the_gate_still_passes(tmp_path):
    project = project_of(tmp_path, runs(LOOKUP, call("issue_refund")))
    files = {option: tmp_path / f"out.{option}" for option in ("json", "markdown", "junit")}
    options = [part for option, path in files.items() for part in (f"--{option}", path)]
    done = project.gate(runs(call("issue_refund")), "--baseline", project.baseline, *options)
    assert (done.status, done.output.count("changed: "), f"changed: {SENTENCE}" in done.output) == (0, 1, True)
    assert [change["message"] for change in json.loads(files["json"].read_text())["changes"]] == [SENTENCE]
    assert SENTENCE.replace("`", "") in files["markdown"].read_text()
    assert SENTENCE in files["junit"].read_text()


def test_what_a_baseline_leaves_out_is_no_change_and_neither_is_a_new_name(tmp_path):
    step = LOOKUP | {"error": "503 Service Unavailable"}
    project = project_of(tmp_path, runs(step, LOOKUP))
    agents = POLICY["agents"] | {"orders_agent": {"tools": ["fetch_order"]}}
    project.write("policy.yaml", POLICY | {"agents": agents, "tools": {"fetch_order": {"formerly": ["get_order"]}}})
    renamed = runs(*({**each, "name": "fetch_order"} for each in (step, LOOKUP)))
    assert project.result(renamed, "--baseline", project.baseline)["changes"] == []


def test_a_few_tasks_show_a_change_if_they_have_enough_trials(tmp_path):
    project = project_of(tmp_path, runs(LOOKUP, call("issue_refund"), tasks="abc", trials=4))
    later = runs(call("issue_refund"), tasks="abc", trials=4)
    (change,) = project.result(later, "--baseline", project.baseline)["changes"]
    assert change["message"] == SENTENCE
