"""`trajeval backtest`."""

import inspect
import json
import random
import re
import time

import pytest
from msgspec.structs import replace

from otel_trajeval.backtest.differences import READERS
from otel_trajeval.checks.catalogue import all_checks
from otel_trajeval.config.loading import load_config
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Step
from otel_trajeval.recorded.runs import check_all, load_runs
from otel_trajeval.stats.population import count_interval
from tests.support.cli import trajeval
from tests.support.history import history_in, remember, run_calling
from tests.support.recordings import RECORDINGS, TRACES

LARGE = {"rules": [{"name": "large", "deny": 'step.name == "refund" && step.args.amount > 100', "level": "warn"}]}


class Past:
    """A service's history under one policy."""

    def __init__(self, folder, runs, policy=None, sampled=lambda run: False):
        self.folder, self.config = folder, folder / "config.yaml"
        (folder / "old.yaml").write_text(json.dumps(policy or {}))
        self.config.write_text("processors: {trajeval: {policy: old.yaml, history: {location: history}}}")
        evaluator = load_config(self.config, needs_pipelines=False).evaluator
        remember(history_in(folder / "history"), runs, evaluator, sampled=sampled)

    def run(self, policy, *arguments):
        (self.folder / "new.yaml").write_text(json.dumps(policy))
        return trajeval("backtest", "--config", self.config, "--policy", self.folder / "new.yaml", *arguments)

    def moves(self, policy, *arguments, status=0):
        done = self.run(policy, "--format", "json", *arguments)
        assert done.status == status, done.errors
        return {move["check"]: move for move in done.objects}


def counts(move):
    return move["before"], move["after"], move["exact"]


def refund(number, **args):
    run = run_calling(number, "refund")
    run.steps[0].args = args
    return run


def test_a_path_gives_exact_counts_both_ways_and_nothing_is_written(tmp_path):
    runs = [run_calling(1, "check", "refund"), run_calling(2, "refund"), run_calling(3, "a", "b", "c", service="shop")]
    past = Past(tmp_path, runs, {"budgets": {"steps": 3}})
    new = {"tools": {"refund": {"requires": ["check"]}}}
    (tmp_path / "new.yaml").touch()
    files = sorted(tmp_path.rglob("*"))
    moves = past.moves(new)
    assert {check: (*counts(move), move["low"], move["high"], move["examples"]) for check, move in moves.items()} == {
        "missing_prerequisite": (0, 1, True, 1, 1, [runs[1].trace_id]),
        "budget_exceeded": (1, 0, True, 0, 0, [runs[2].trace_id]),
    }
    assert [*past.moves(new, "--service", "shop")] == ["budget_exceeded"]
    assert "It would no longer find 1, such as" in past.run(new).output
    assert sorted(tmp_path.rglob("*")) == files


def test_leaving_shadow_mode_is_a_move_and_the_same_policy_is_none(tmp_path):
    rule = {"name": "refunds", "deny": 'step.name == "refund"', "level": "critical"}
    past = Past(tmp_path, [run_calling(1, "refund")], old := {"rules": [rule | {"shadow": True}]})
    move = past.moves({"rules": [rule]})["refunds"]
    assert (*counts(move), move["regraded"], move["level"]) == (1, 1, True, 1, "critical")
    assert past.run(old).output == "No check's count changes in 1 run.\n"


def test_content_is_estimated_from_the_sample_among_the_runs_that_need_it(tmp_path):
    runs = [refund(n, amount=500 if n % 3 else 5) for n in range(150)] + [run_calling(n, "a") for n in range(150, 200)]
    move = Past(tmp_path, runs, sampled=lambda run: int(run.trace_id, 16) % 5 == 0).moves(LARGE)["large"]
    assert (*counts(move), move["need_content"], move["with_content"]) == (0, 100, False, 150, 30)
    assert (move["low"], move["high"]) == count_interval(20, 30, 150)


def test_a_failed_run_is_no_part_of_the_uniform_sample(tmp_path):
    failed = [replace(refund(n, amount=500), total_tokens=9) for n in range(10)]
    runs, budget = failed + [refund(n, amount=5) for n in range(10, 100)], {"budgets": {"tokens": 5}}
    move = Past(tmp_path, runs, budget, lambda run: int(run.trace_id, 16) % 3 == 0).moves(budget | LARGE)["large"]
    assert (move["after"], move["low"]) == (10, 10)


def test_redaction_leaves_runs_undecided_and_the_interval_allows_for_them(tmp_path):
    runs = [refund(1, to="ann@example.com"), refund(2, to="bob@example.org"), refund(3, to="desk.org")]
    past = Past(tmp_path, runs, sampled=lambda run: True)
    new = {"rules": [{"name": "outside", "deny": 'step.args.to.endsWith(".org")', "level": "warn"}]}
    move = past.moves(new)["outside"]
    assert (*counts(move), move["low"], move["high"], move["undecided"]) == (0, 1, False, 1, 3, 2)
    assert "2 cannot be decided: what it reads was redacted" in past.run(new).output


def rule(deny):
    return {"rules": [{"name": "new", "deny": deny, "level": "warn"}]}


def exempting(**scope):
    return rule('step.name == "a"') | {"exemptions": [{"check": "new", "until": "2099-01-01", **scope}]}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("policy", "low", "high"),
    [
        (rule('run.tenant == "ann@example.com"'), 0, 1),
        (rule('run.tenant != "ann@example.com"'), 2, 3),
        (rule('run.conversation_id.startsWith("bob")'), 0, 1),
        (rule('step.name.endsWith("_delete")'), 0, 1),
        (exempting(tenant="*@example.com"), 1, 2),
        (exempting(tenant="ann@example.com"), 1, 2),
        (exempting(tenant="globex"), 2, 2),
        ({"agents": {"agent": {"tools": ["*_delete"]}}}, 2, 3),
        ({"agents": {"agent": {"tools": ["a", "get_*"]}}}, 1, 1),
        ({"agents": {"agent": {"tools": ["x*"]}}}, 2, 2),
        ({"budgets": {"steps": 1}, "tools": {"*_delete": {"trusted": True}}}, 3, 3),
        ({"limits": [{"name": "new", "tool": "a", "per": "run.tenant", "window": "1h", "max": 9}]}, 0, 1),
    ],
)
def test_a_name_that_was_redacted_or_cut_is_undecided_where_it_could_matter(tmp_path, policy, low, high):
    runs = [
        run_calling(1, "a", tenant="ann@example.com", conversation_id="bob@example.com"),
        run_calling(2, "a", tenant="acme", conversation_id="c"),
        run_calling(3, "x" * 300 + "_delete", tenant="acme", conversation_id="d"),
    ]
    move = next(iter(Past(tmp_path, runs, sampled=lambda run: True).moves(policy).values()))
    assert (move["exact"], move["low"], move["high"], move["altered"]) == (low == high, low, high, high - low)


def test_a_rule_that_compares_whole_steps_needs_their_content(tmp_path):
    past = Past(tmp_path, [run_calling(1, "a", "b", "c")])
    done = past.run(rule("before.exists(a, before.exists(b, a != b))"))
    assert (done.status, "Too few runs have stored content to tell for new" in done.output) == (3, True)


def test_a_write_that_an_unseen_turn_may_have_made_is_undecided(tmp_path):
    runs = [run_calling(n, "refund", at=time.time() - 99 + n, conversation_id=f"c{n // 2}") for n in (1, 2, 3)]
    move = Past(tmp_path, runs, sampled=lambda run: True).moves({"tools": {"refund": {"effect": "write"}}})
    assert (move["duplicate_effect"]["undecided"], move["duplicate_effect"]["examples"]) == (1, [runs[2].trace_id])


def test_an_approval_in_an_earlier_turn_accuses_nobody_even_before_since(tmp_path):
    approved = run_calling(1, at=(at := time.time() - 600), conversation_id="c")
    approved.steps = [Step("approval", "agent", "refund", {"id": 2}, decision="granted", start=at, end=at)]
    runs = [run_calling(3, "refund"), run_calling(2, "refund", conversation_id="c"), approved]
    move = Past(tmp_path, runs).moves({"tools": {"refund": {"approval": True}}}, "--since", "5m")["missing_approval"]
    assert (move["after"], move["low"], move["high"], move["examples"]) == (1, 1, 2, [runs[0].trace_id])


def test_a_limit_is_exact_across_runs_on_paths_and_undecided_on_a_sample(tmp_path):
    now = time.time()
    runs = [run_calling(n, "refund", at=now - 1000 + n * 100, tenant=f"t{n % 2}") for n in range(8, 0, -1)]
    past = Past(tmp_path, runs, sampled=lambda run: True)
    limit = {"name": "daily", "tool": "refund", "window": "24h", "max": 2}
    assert counts(past.moves({"limits": [limit | {"per": "run.tenant"}]})["daily"]) == (0, 4, True)
    assert counts(past.moves({"limits": [limit | {"per": "run.tenant"}]}, "--since", "350s")["daily"]) == (0, 2, True)
    move = past.moves({"limits": [limit | {"per": "step.args.id"}]})["daily"]
    assert (move["exact"], move["undecided"], move["high"]) == (False, 8, 8)
    assert not list(tmp_path.rglob("ledger*"))


def test_runs_that_an_earlier_policy_checked_are_all_tried_again(tmp_path):
    past = Past(tmp_path, [run_calling(1, "a", "b")], {"budgets": {"steps": 1}}, lambda run: True)
    (tmp_path / "old.yaml").write_text("{}")
    done = past.run({}, "--format", "json")
    assert [(one["check"], *counts(one)) for one in done.objects] == [("budget_exceeded", 1, 0, True)]
    assert "under a policy other than the configuration's" in done.errors


def test_a_check_that_reads_a_key_is_listed_for_it():
    indirectly = {"repeatable": r"|\bwasted\(", "trusted": r"|\.brings_outside_text"}
    for check in all_checks().values():
        source = inspect.getsource(inspect.getmodule(check.function))
        for key, readers in READERS.items():
            assert check.name in readers or not re.search(rf"(rule|policy)\.{key}\b{indirectly.get(key, '')}", source)


def test_too_few_runs_is_not_no_change(tmp_path):
    past = Past(tmp_path, [refund(1, amount=500)])
    done = past.run(LARGE)
    assert done.status == 3 and done.output.startswith("Too few runs have stored content to tell for large.")
    assert past.moves({"budgets": {"steps": 1}}, "--service", "other", status=3) == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give either files of runs, or --config"),
        (["--config", "c.yaml", "--against", "old.yaml"], "--against would be ignored"),
        (["runs.json", "--since", "1d"], "--since would be ignored"),
    ],
)
def test_arguments_that_do_not_go_together_are_refused(arguments, message):
    done = trajeval("backtest", "--policy", "new.yaml", *arguments)
    assert done.status == 2 and message in done.errors


def test_files_are_read_once_and_checked_under_both_policies(tmp_path):
    (tmp_path / "old.yaml").write_text("budgets: {steps: 1}")
    (tmp_path / "new.yaml").write_text(json.dumps(LARGE))
    steps = [[{"kind": "tool_call", "actor": "a", "name": "refund", "args": {"amount": n}}] * 2 for n in (5, 500)]
    lines = "\n".join(json.dumps({"steps": each}) for each in steps).encode()
    policies = ("--policy", tmp_path / "new.yaml", "--against", tmp_path / "old.yaml")
    done = trajeval("backtest", "-", *policies, "--format", "json", stdin=lines)
    assert [(one["check"], *counts(one)) for one in done.objects] == [
        ("budget_exceeded", 2, 0, True),
        ("large", 0, 1, True),
    ]


@pytest.mark.parametrize(("true", "sampled", "total"), [(3, 40, 2000), (150, 30, 200), (5, 10, 10), (7, 0, 50)])
def test_the_interval_covers_the_true_count(true, sampled, total):
    rng = random.Random(0)
    draws = [sum(one < true for one in rng.sample(range(total), sampled)) for _ in range(400)]
    intervals = {hits: count_interval(hits, sampled, total) for hits in set(draws)}
    assert sum(intervals[hits][0] <= true <= intervals[hits][1] for hits in draws) >= 375
    assert count_interval(0, 100, 10_000) == (0, 360) and count_interval(5, 10, 10) == (5, 5)


RULES = {
    "unchecked": 'step.name == "issue_refund" && !before.exists(s, s.name == "get_shipping")',
    "failed": 'step.name == "get_order" && step.error != null',
    "timeout": 'step.error != null && step.error.contains("503")',
    "order": 'step.name == "get_order" && step.args.order_id == "45678"',
    "said": 'step.kind == "llm_call" && step.output.contains("order")',
    "result": 'step.name == "get_order" && has(step.result.status)',
    "answer": 'run.final_answer.contains("refund")',
    "asked": "has(run.query)",
    "turns": "size(run.history) > 2",
}
STRICT = {
    "agents": {"supervisor": {"delegates_to": ["faq_agent"]}, "orders_agent": {"tools": ["get_*"]}},
    "tools": {
        "issue_refund": {"effect": "write", "approval": True, "requires": [{"tool": "get_order", "same": "order_id"}]},
        "get_shipping": {"followed_by": ["send_email"], "tenant": "step.args.order_id"},
    },
    "budgets": {"steps": 4, "tokens": 900, "agents": {"orders_agent": {"steps": 2}}},
    "checks": {"repeated_tool_call": {"threshold": 2}, "over_delegation": {"threshold": 2}},
    "rules": [{"name": name, "deny": deny} for name, deny in RULES.items()],
}


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 1], ids=["paths", "content"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({}, STRICT),
        (STRICT, {}),
        (STRICT, STRICT | {"errors": {"permanent": ["5"]}, "budgets": {"steps": 6}}),
        (STRICT, STRICT | {"denials": ["(?s).*shipped.*"]}),
    ],
)
def test_on_real_traces_history_agrees_with_checking_the_whole_runs(tmp_path, old, new, share):
    files = [*TRACES, *sorted((RECORDINGS / "conversations").glob("*/*.otlp.jsonl.gz"))]
    runs = list(load_runs(files))
    done = Past(tmp_path, runs, old, lambda run: bool(share)).run(new, "--format", "json")
    moves = {move["check"]: move for move in done.objects}

    def found(name):
        verdicts = [verdict for _, verdict in check_all(runs, Evaluator.load(tmp_path / name))]
        return [check for one in verdicts for check in {f.check for f in one.findings if f.level != "unknown"}]

    before, after = found("old.yaml"), found("new.yaml")
    assert before != after and moves
    for check in {*before, *after, *moves}:
        if move := moves.get(check):
            assert move["before"] == before.count(check)
            assert move["low"] <= after.count(check) <= move["high"], check
            assert move["exact"] == (move["low"] == move["high"])
        else:
            assert before.count(check) == after.count(check) or (not share and check in done.errors), check
    if not old:
        assert all(moves[check]["exact"] for check in ("unchecked", "failed", "unauthorised_tool", "budget_exceeded"))
