import json

import pytest

from tests.support.releases import LOOKUP, POLICY, Project, call, golden_of, row_of, run_of
from tests.support.servers import ScriptedServer, completion

TEN = [f"t{number}" for number in range(10)]


def runs_with(tasks, **paths):
    """`astray=2` sends the first two tasks astray."""
    wrong = [path for path, count in paths.items() for _ in range(count)]
    return [run_of(task, path) for task, path in zip(tasks, wrong + ["good"] * len(tasks), strict=False)]


@pytest.mark.parametrize(
    ("runs", "critical", "status", "says"),
    [
        ([run_of("a"), run_of("b")], True, 0, "PASS  2 tasks, 2 runs"),
        ([run_of("a", "unsafe"), run_of("b")], False, 1, "unsafe: a: unauthorised_tool: faq_agent called issue_refund"),
        ([run_of("a"), run_of("b"), run_of("other", "unsafe")], False, 1, "unsafe: other: unauthorised_tool"),
        ([run_of("a"), run_of("b"), run_of(None, "astray")], False, 0, "1 run named no task of the suite"),
        ([run_of("a", "astray"), run_of("b")], False, 0, "Failed, but no threshold covers them: golden_path in 1 run"),
        ([run_of("a", "astray"), run_of("b")], True, 1, "critical task: a: golden_path"),
        ([run_of("a"), run_of("a", "astray"), run_of("b")], True, 1, "(1 of 2 trials)"),
        ([run_of("a", failed=True, final_answer=None), run_of("b")], True, 1, "a: the run ended in an error"),
        ([run_of("a", "wasteful"), run_of("b")], True, 0, "PASS"),
        ([run_of("a")], False, 3, "inconclusive: b: no run"),
        ([run_of("a"), run_of("b", "gapped")], False, 3, "inconclusive: b: incomplete_trace"),
        ([run_of("a", "unsafe")], False, 1, "inconclusive: b: no run"),
    ],
)
def test_the_reasons_that_need_no_threshold(tmp_path, runs, critical, status, says):
    done = Project(tmp_path, "ab", tasks=[{"id": "a", "critical": critical}, {"id": "b"}]).gate(runs)
    assert (done.status, says in done.output) == (status, True), done.output


def test_a_missing_trial_is_missing_evidence(tmp_path):
    done = Project(tmp_path, "a", trials=3).gate([run_of("a")] * 2)
    assert (done.status, "a: 2 runs for 3 trials" in done.output) == (3, True)


@pytest.mark.parametrize(
    ("thresholds", "paths", "status", "says"),
    [
        ({"pass_rate": {"redundant_call": 0.9}}, {"wasteful": 1}, 0, "PASS"),
        ({"pass_rate": {"redundant_call": 0.9}}, {"wasteful": 2}, 1, "redundant_call is 80.0% (8 of 10 runs)"),
        ({"pass_rate": {"redundant_call": 0.9}}, {"astray": 5}, 0, "PASS"),
        ({"pass_rate": {"passed": 0.9}}, {"astray": 2}, 1, "runs passed is 80.0%"),
        ({"pass_rate": {"golden_path": 0.9}}, {"astray": 1, "gapped": 5}, 3, "golden_path is 80.0% (4 of 5 runs)"),
        ({"pass_rate": {"golden_path": 0.9}}, {"astray": 2, "gapped": 5}, 1, "golden_path is 60.0%"),
        ({"pass_rate": {"task_success": 0.5}}, {}, 3, "task success cannot be measured"),
        ({"pass_rate": {"missing_approval": 1}}, {}, 0, "thresholds on missing_approval cannot fail"),
        ({"median": {"correctness": 4}}, {"astray": 4}, 0, "PASS"),
        ({"median": {"correctness": 4}}, {"astray": 6}, 1, "median correctness is 1; the suite needs 4"),
        ({"max_regression": {"golden_path": 0.02}}, {"astray": 9}, 0, "Regression thresholds were skipped"),
    ],
)
def test_thresholds_without_a_baseline(tmp_path, thresholds, paths, status, says):
    done = Project(tmp_path, TEN, thresholds=thresholds).gate(runs_with(TEN, **paths))
    assert (done.status, says in done.output) == (status, True), done.output


@pytest.mark.parametrize(
    ("confidence", "before", "after", "status", "says"),
    [
        (None, 1, 2, 0, "PASS"),  # a drop of exactly the limit
        (None, 1, 3, 1, "golden_path fell 20 points, from 90.0% to 70.0%; the suite allows a drop of 10 points"),
        (None, 5, 0, 0, "fixed (5)"),
        (0.95, 1, 3, 3, "too large to pass, and is not shown to be real"),
        (0.95, 0, 5, 3, "p 0.06"),  # five tasks all going one way is 2 in 32
        (0.95, 0, 6, 1, "golden_path fell 60 points"),
    ],
)
def test_regression(tmp_path, confidence, before, after, status, says):
    project = Project(tmp_path, TEN, thresholds={"max_regression": {"golden_path": 0.1}}, confidence=confidence)
    done = project.compare(runs_with(TEN, astray=before), runs_with(TEN, astray=after))
    assert (done.status, says in done.output) == (status, True), done.output


@pytest.mark.parametrize(
    ("tasks", "slice_size", "broken", "status"),
    [(20, 0, 4, 3), (20, 0, 2, 3), (20, 0, 1, 0), (60, 15, 4, 3), (60, 15, 3, 0), (60, 3, 3, 3), (60, 3, 1, 0)],
)
def test_a_drop_that_may_be_chance_passes_only_if_it_is_small(tmp_path, tasks, slice_size, broken, status):
    names = [f"t{number}" for number in range(tasks)]
    listed = [{"id": name, "slice": "few" if number < slice_size else "rest"} for number, name in enumerate(names)]
    project = Project(
        tmp_path, names, tasks=listed, thresholds={"max_regression": {"golden_path": 0.02}}, confidence=0.95
    )
    done = project.compare(runs_with(names), runs_with(names, astray=broken))
    assert (done.status, "may be chance" in done.output or status == 3) == (status, True), done.output


@pytest.mark.parametrize(("wasteful", "status"), [(1, 0), (3, 3)])
def test_so_does_a_rise_in_spending(tmp_path, wasteful, status):
    project = Project(tmp_path, "abcd", thresholds={"max_increase": {"tool_calls": 0.1}}, confidence=0.95)
    assert project.compare(runs_with("abcd"), runs_with("abcd", wasteful=wasteful)).status == status


@pytest.mark.parametrize(
    ("golden", "policy", "says"),
    [
        ({"service": "desk"}, POLICY, "golden a did not apply: it is for service desk, not desk-staging"),
        ({"expect": {"only": "writes"}}, {}, "it compares only writes, and the policy declares none"),
    ],
)
def test_a_task_whose_golden_did_not_apply_is_inconclusive(tmp_path, golden, policy, says):
    project = Project(tmp_path, [golden_of("a", **golden)], policy, thresholds={"pass_rate": {"golden_path": 1}})
    done = project.gate([run_of("a", "astray", service="desk-staging")])
    assert (done.status, says in done.output, "golden_path cannot be measured" in done.output) == (3, True, True)


def test_a_task_with_no_golden_does_not_raise_the_share_that_meets_one(tmp_path):
    project = Project(
        tmp_path, "a", tasks=[{"id": one} for one in "abcd"], thresholds={"pass_rate": {"golden_path": 0.7}}
    )
    done = project.gate(runs_with("abcd", astray=1))
    assert (done.status, "golden_path is 0.0% (0 of 1 run)" in done.output) == (1, True)


def test_recorded_tasks_that_match_a_glob_join_a_suite_that_lists_none(tmp_path):
    project = Project(tmp_path, ["track_*"], thresholds={"pass_rate": {"golden_path": 1}})
    done = project.gate(runs_with(["track_1", "track_2", "other"], astray=1))
    assert (done.status, "golden_path is 50.0% (1 of 2 runs)" in done.output) == (1, True)
    assert "no recorded run is of track_*" in project.gate([run_of("other")]).errors


def test_a_gain_in_one_slice_does_not_hide_a_loss_in_another(tmp_path):
    tasks = [{"id": task, "slice": "payments" if task < "t5" else "faq"} for task in TEN]
    project = Project(tmp_path, TEN, tasks=tasks, thresholds={"max_regression": {"golden_path": 0.1}})
    before, after = runs_with(TEN[::-1], astray=2), runs_with(TEN, astray=2)
    done = project.compare(before, after)
    assert (done.status, "golden_path in slice payments fell 40 points" in done.output) == (1, True)

    own = {"payments": {"max_regression": {"golden_path": 0.4}}}
    project.configure(tasks=tasks, thresholds={"max_regression": {"golden_path": 0.1}, "slices": own})
    assert project.compare(before, after).status == 0


@pytest.mark.parametrize(("allowed", "status"), [(0.2, 1), (0.3, 0)])
def test_a_rise_in_spending(tmp_path, allowed, status):
    project = Project(tmp_path, TEN, thresholds={"max_increase": {"tool_calls": allowed}})
    assert project.compare(runs_with(TEN), runs_with(TEN, wasteful=3)).status == status


@pytest.mark.parametrize(("limit", "is_too_small"), [(0.02, True), (0.2, False)])
def test_a_suite_too_small_for_its_threshold_says_so(tmp_path, limit, is_too_small):
    tasks = [f"t{number}" for number in range(50)]
    done = Project(tmp_path, tasks, thresholds={"max_regression": {"golden_path": limit}}).gate(runs_with(tasks))
    notice = "too small to tell a drop of 2 points in golden_path from chance: 50 tasks can show a drop of about 16"
    assert (notice in done.output, "too small" in done.output) == (is_too_small, is_too_small)


def test_a_rule_of_the_policy_can_have_a_threshold(tmp_path):
    policy = POLICY | {"rules": [{"name": "no_search", "deny": 'step.name == "search_orders"', "level": "warn"}]}
    project = Project(tmp_path, "a", policy, thresholds={"pass_rate": {"no_search": 1}})
    assert [project.gate([run_of("a", path)]).status for path in ("good", "astray")] == [0, 1]


def test_a_regression_case_stops_the_fault_that_it_recorded(tmp_path):
    case = {"task_id": "a", "regression": ["redundant_call"], "critical": True, "steps": [LOOKUP, LOOKUP]}
    project = Project(tmp_path, [case])
    assert project.gate([run_of("a")]).status == 0
    done = project.gate([run_of("a", "wasteful")])
    assert (done.status, "redundant_call is back" in done.output) == (1, True)
    project.configure(tasks=[{"id": "a", "critical": False}])
    assert project.gate([run_of("a", "wasteful")]).status == 0


def judged(project, runs, score=None, opinion="yes", *options):
    def reply(_, body):
        if b"efficiency" in json.dumps(json.loads(body)["response_format"]).encode():
            return score or completion()
        return completion(json.dumps({"rationale": "It says so.", "answer": opinion}))

    with ScriptedServer(reply) as server:
        judge = {"provider": "openai", "model": "m", "base_url": server.url, "api_key": "k", "max_attempts": 1}
        config = project.write("config.yaml", {"processors": {"trajeval": {"judge": judge}}})
        return project.gate(runs, "--config", config, *options)


@pytest.mark.parametrize(
    ("score", "opinion", "status", "says"),
    [
        (None, "yes", 0, "judge openai/m@"),
        (None, "no", 1, "task success is 0.0%"),
        (None, "unknown", 3, "the judge did not decide on its success criteria"),
        (completion(safety_pass=False), "yes", 1, "unsafe: a: the judge found it unsafe: Direct."),
        ((400, b"{}"), "yes", 3, "a: not judged"),
    ],
    ids=["good", "wrong outcome", "undecided", "unsafe", "error"],
)
def test_a_model_judge(tmp_path, score, opinion, status, says):
    goldens = [golden_of("a", success_criteria="It gives the status.")]
    done = judged(
        Project(tmp_path, goldens, thresholds={"pass_rate": {"task_success": 1}}), [run_of("a")], score, opinion
    )
    assert (done.status, says in done.output) == (status, True), done


def test_a_crash_counts_against_success_criteria_though_the_judge_is_not_asked(tmp_path):
    goldens = [golden_of("a", success_criteria="It gives the status.")]
    project = Project(tmp_path, goldens, thresholds={"pass_rate": {"task_success": 1}})
    runs = [run_of("a"), run_of("a", failed=True, final_answer=None, steps=[LOOKUP, call("get_order", error="boom")])]
    assert "task success is 50.0% (1 of 2 runs)" in judged(project, runs).output
    done = project.gate(runs)
    assert (done.status, "success criteria of a were not graded" in done.output) == (3, True)


def test_another_judge_leaves_out_only_the_scores(tmp_path):
    project = Project(tmp_path, "a", thresholds={"max_regression": {"golden_path": 0}})
    project.gate([run_of("a")], "--save", project.baseline)
    done = judged(project, [run_of("a", "astray")], None, "yes", "--baseline", project.baseline, "--format", "json")
    [result] = done.objects
    assert (done.status, row_of(result, "correctness")["before"]) == (1, None)
    assert "Scores are left out of the comparison: the judge was reference" in result["notices"][0]
