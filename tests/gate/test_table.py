import pytest

from tests.support.releases import LOOKUP, Project, call, golden_of, row_of, run_of


def value(result, metric, slice_name=None):
    return row_of(result, metric, slice_name)["after"]["value"]


def thinking(tokens_in, tokens_out):
    usage = {"input_tokens": tokens_in, "output_tokens": tokens_out, "tokens": tokens_in + tokens_out}
    return {"kind": "llm_call", "actor": "orders_agent", "name": "small", **usage}


def test_each_figure_on_runs_small_enough_to_count_by_hand(tmp_path):
    goldens = [golden_of(task, expect={"answer_contains": ["shipped"]}) for task in "ab"]
    tasks = [{"id": "a", "slice": "x"}, {"id": "b", "slice": "y"}]
    think = thinking(1000, 100)  # 0.0035
    runs = [
        run_of("a", steps=[think, LOOKUP], total_latency_ms=1000),
        run_of("a", steps=[think, LOOKUP, LOOKUP], total_latency_ms=2000),
        run_of("b", steps=[think, call("search_orders")], total_latency_ms=3000),
        run_of("b", steps=[think, think, LOOKUP], total_latency_ms=9000, final_answer="No idea."),
    ]
    result = Project(tmp_path, goldens, tasks=tasks).result(runs)
    expected = {
        "task_success": 3 / 4,
        "golden_path": 2 / 4,
        "redundant_call": 3 / 4,
        "passed": 2 / 4,
        "pass^2": 1 / 2,
        "evidence_coverage": 1,
        "tool_calls": 5 / 4,
        "tokens": 5 * 1100 / 4,
        "p95_latency": 9,
        "cost": 5 * 0.0035 / 3,  # the wrong answer is paid for, and completes nothing
    }
    assert {metric: value(result, metric) for metric in expected} == pytest.approx(expected)
    assert (value(result, "passed", "x"), value(result, "passed", "y")) == (1, 0)


def test_pass_hat_k_takes_the_fewest_trials_and_says_how_many_tasks_it_covers(tmp_path):
    runs = [*[run_of("a")] * 3, run_of("a", "astray"), *[run_of("b")] * 2, run_of("c", "astray")]
    row = row_of(Project(tmp_path, "abc").result(runs), "pass^2")
    assert (row["label"], row["after"]["value"]) == ("pass^2 (2 tasks)", (3 / 6 + 1) / 2)


def test_recovery_is_over_the_runs_that_met_an_error(tmp_path):
    down = LOOKUP | {"error": "503"}
    runs = [run_of("a"), run_of("b", steps=[down, LOOKUP]), run_of("c", steps=[down], failed=True, final_answer=None)]
    assert value(Project(tmp_path, "abc").result(runs), "recovery_success") == 0.5


def test_a_gapped_run_lowers_coverage_and_neither_passes_a_check_nor_looks_cheap(tmp_path):
    result = Project(tmp_path, "abcd").result([run_of("a", "wasteful"), run_of("b", "gapped"), run_of("c", "gapped")])
    assert [value(result, name) for name in ("evidence_coverage", "redundant_call", "tool_calls")] == [0.25, 0, 2]


def test_giving_up_earns_no_efficiency(tmp_path):
    quitter = run_of("a", steps=[], failed=True, final_answer=None)
    project = Project(tmp_path, "a")
    slow = run_of("a", steps=[LOOKUP] * 2 + [call("search_orders")] * 2)
    assert (
        value(project.result([slow, quitter, quitter]), "efficiency") == value(project.result([slow]), "efficiency") < 3
    )


def test_repeating_the_same_trials_does_not_narrow_an_interval(tmp_path):
    project = Project(tmp_path, "abcdefgh")
    runs = [run_of(task, "astray" if task < "d" else "good") for task in "abcdefgh"]
    once, often = (row_of(project.result(runs * trials), "golden_path")["after"] for trials in (1, 10))
    assert often["high"] - often["low"] >= once["high"] - once["low"] > 0.5


def test_more_trials_of_a_hard_task_are_no_regression(tmp_path):
    project = Project(tmp_path, "ab", thresholds={"max_regression": {"golden_path": 0}})
    assert (
        project.compare([run_of("a"), run_of("b", "astray")], [run_of("a"), *[run_of("b", "astray")] * 5]).status == 0
    )


def test_the_tasks_that_flipped_are_listed(tmp_path):
    before = [run_of("a"), run_of("a"), run_of("b", "astray"), run_of("c")]
    after = [run_of("a"), run_of("a", "astray"), run_of("b"), run_of("c")]
    assert "broke (1): a (2/2 to 1/2)\nfixed (1): b\n" in Project(tmp_path, "abc").compare(before, after).output
