import json
import random

import pytest
import yaml

from otel_trajeval.learn.observations import observe
from otel_trajeval.learn.policy import propose
from tests.support.cli import trajeval
from tests.support.policies import call, evaluator_for, failures, typed, user, verdict_of
from tests.support.recordings import TRACES, recording, scenario_of, truth_of

SUPPORT_DESKS = sorted(
    path.parent.name
    for path in TRACES
    if scenario_of(path) == "unauthorised" and truth_of(path)["tool_calls"][-1]["name"] == "issue_refund"
)


def written(path, *runs):
    path.write_text(json.dumps([{"steps": steps} for steps in runs]))
    return path


def test_there_are_eight_support_desks():
    assert len(SUPPORT_DESKS) == 8


@pytest.mark.parametrize("setup", SUPPORT_DESKS)
def test_a_learned_policy_passes_its_runs_and_accuses_only_the_refund(setup, tmp_path):
    bad = ("loop", "unauthorised", "crash", "no_content")
    good = [path for path in TRACES if path.parent.name == setup and scenario_of(path) not in bad]
    good.append(written(tmp_path / "faq.json", [{"kind": "tool_call", "actor": "faq_agent", "name": "search_docs"}]))
    policy = tmp_path / "policy.yaml"
    assert trajeval("learn", *good, "-o", policy).status == 0
    assert trajeval("check", *good, "--policy", policy).status == 0
    [verdict] = trajeval("check", recording(f"{setup}/unauthorised"), "--policy", policy, "--format", "json").objects
    accused = [(f["check"], f["tool"]) for f in verdict["findings"] if f["level"] != "warn"]
    assert accused == [("unauthorised_tool", "issue_refund")]


def test_it_proposes_writes_prerequisites_schemas_and_budgets_with_their_support(tmp_path):
    runs = [[call("get_order", {"id": n}), call("cancel_order", {"id": n}), call("get_order")] for n in "123"]
    text = trajeval("learn", written(tmp_path / "runs.json", *runs, [call("get_order"), call("send_note")])).output
    policy = yaml.safe_load(text)
    assert policy["agents"] == {"desk": {"tools": ["cancel_order", "get_order", "send_note"]}}
    assert policy["tools"]["cancel_order"] == {
        "effect": "write",
        "requires": [{"tool": "get_order", "same": "id"}],
        "schema": {"type": "object", "required": ["id"], "properties": {"id": {"type": "string"}}},
    }
    assert policy["tools"]["send_note"] == {"effect": "write"}  # one run is too few for more
    assert policy["budgets"] == {"steps": 10}
    assert "- cancel_order  # 3 runs" in text


def test_any_name_stays_a_name(tmp_path):
    names = ["*", "a: b\nrules: []", "#x", "null", 'q"\\', "żółw 🐢"]
    runs = written(tmp_path / "runs.json", *[[call(name, {name: 1}, actor=name) for name in names]] * 3)
    policy = tmp_path / "policy.yaml"
    trajeval("learn", runs, "-o", policy)
    assert trajeval("check", runs, "--policy", policy).status == 0
    assert trajeval("check", written(runs, [call("other", actor="*")]), "--policy", policy).status == 1


def test_it_replaces_a_file_only_when_told_to(tmp_path):
    runs, policy = written(tmp_path / "runs.json", [call("a")]), tmp_path / "policy.yaml"
    policy.write_text("# mine")
    assert (trajeval("learn", runs, "-o", policy).status, policy.read_text()) == (2, "# mine")
    assert trajeval("learn", runs, "-o", policy, "--force").status == 0
    assert "agents" in policy.read_text()


def learned(*runs):
    return yaml.safe_load(propose(observe(runs), 3))


def any_run(chance):
    def step():
        if chance.random() < 0.08:
            return user("Go on.")
        tool = chance.choice(["get_order", "bash", "edit_file", "send_note"][: chance.randint(1, 4)])
        error = chance.choice([None] * 6 + ["timed out", "503", "not found", "exit 1: 2 failed", "error"])
        args = {"id": chance.choice(["A-100", "A-100", "B-200"])}
        made = call(tool, args, chance.choice(["ok", "ok", "2 rows"]), error=error, actor=chance.choice("aaab"))
        return made | chance.choice([{}] * 60 + [{"args": None}, {"args": {"id": "[REDACTED]"}}, {"actor": None}])

    steps = [one for _ in range(chance.randint(1, 8)) for one in [step()] * chance.choice([1, 1, 1, 2, 5])]
    return typed(*steps, history=[step() for _ in range(chance.randrange(3))], query="Go.", final_answer="Done.")


@pytest.mark.slow
def test_a_learned_policy_fails_none_of_its_runs_and_passes_those_that_passed_with_none():
    chance, no_policy, before = random.Random(0), evaluator_for(), set()
    for _ in range(150):
        runs = [any_run(chance) for _ in range(chance.randint(1, 5))]
        evaluator = evaluator_for(learned(*runs))
        for run in runs:
            before.add(status := no_policy.evaluate(run).status)
            verdict = evaluator.evaluate(run)
            assert failures(verdict) == set()
            assert verdict.status == "pass" or status != "pass", verdict.findings
    assert before == {"pass", "fail", "inconclusive"}


def test_tests_that_go_from_red_to_green_teach_no_tolerance_for_loops():
    steps = []
    for left in (5, 4, 3, 2, 1, 0):
        steps += [call("edit_file", {"new": left}), call("bash", error=f"exit 1: {left} failed" if left else None)]
    policy = learned(typed(*steps))
    assert verdict_of(policy, typed(*steps)).status == "pass"
    assert failures(verdict_of(policy, typed(*[call("bash")] * 3))) == {"repeated_tool_call"}
    assert failures(verdict_of(policy, typed(*[call("bash", error="503")] * 5))) == {"retry_storm"}
