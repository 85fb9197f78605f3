"""A tool whose body runs an agent is still that tool, and a plain delegation is none."""

import pytest

from tests.support.policies import approval, call, levels, typed, verdict_of
from tests.support.spans import agent, read, span, tool

ARGS = {"account": "AC-1"}


def through(via, target="drafter", args=ARGS, **fields):
    return {"kind": "handoff", "actor": "desk", "name": target, "via": via, "args": args, "output": "done", **fields}


def found(policy, *steps):
    return levels(verdict_of(policy, typed(*steps, query="Freeze AC-1.")))


def rule(deny):
    return {"rules": [{"name": "rule", "deny": deny}]}


@pytest.mark.parametrize("pattern", ["freeze_card", "freeze_*"])
def test_it_meets_what_the_policy_says_of_it(pattern):
    described = {"effect": "write", "approval": True, "requires": ["verify"], "schema": {"required": ["card"]}}
    policy = {"tools": {pattern: described}, "agents": {"desk": {"delegates_to": []}}}
    findings = verdict_of(policy, typed(through("freeze_card"), through("freeze_card"))).findings
    assert all(finding.steps == [0, 1] for finding in findings)
    assert {finding.check for finding in findings if finding.fails} == {
        *("missing_approval", "missing_prerequisite", "invalid_arguments", "duplicate_effect"),
        *("unauthorised_handoff", "unauthorised_tool"),
    }
    done = through("freeze_card", args={"card": "AC-1"})
    assert found({"tools": policy["tools"]}, call("verify"), approval("freeze_card"), done) == {}


def test_it_is_held_to_account_when_only_its_agent_has_model_spans():
    policy = {"tools": {"freeze_card": {"approval": True, "requires": ["verify"]}}}
    inner = span(4, 3, "chat small", {"gen_ai.operation.name": "chat"})
    run = read(
        agent(1, None, "desk"), tool(2, 1, "freeze_card", ARGS, at=(2, 9)), agent(3, 2, "drafter", at=(3, 8)), inner
    )
    assert levels(verdict_of(policy, run)) == {"missing_approval": "critical", "missing_prerequisite": "critical"}


def test_it_is_a_prerequisite_and_a_follow_up_of_others():
    policy = {"tools": {"pay": {"requires": ["check_owner"], "followed_by": ["send_letter"]}}}
    assert found(policy, through("check_owner"), call("pay"), through("send_letter", "clerk")) == {}
    assert "missing_prerequisite" in found(policy, through("check_owner", error="not found"), call("pay"))


def test_a_rule_that_names_it_sees_it_once():
    assert found(rule('step.name == "freeze_card" && step.args.account == "AC-1"'), through("freeze_card")) == {
        "rule": "fail"
    }
    assert found(rule('step.name.matches("^(freeze|close)_")'), through("freeze_card")) == {"rule": "fail"}
    needs = rule('step.name == "pay" && !run.steps.exists(s, s.name == "check_owner")')
    assert (found(needs, through("check_owner"), call("pay")), found(needs, call("pay"))) == ({}, {"rule": "fail"})
    assert found(rule('size(run.steps.filter(s, s.name == "drafter")) > 1'), through("drafter")) == {}
    [finding] = verdict_of(rule('step.name == "drafter"'), typed(through("drafter"))).findings
    assert "more like it" not in finding.message


@pytest.mark.parametrize(
    ("policy", "step"),
    [
        ({"tools": {"*": {"approval": True}}}, through("freeze_card")),
        ({"tools": {"transfer_*": {"approval": True}}}, through("transfer_to_billing_team", "Billing Team")),
        ({"tools": {"transfer_*": {"approval": True}}}, through("transfer_work", args={"to": "drafter"})),
        ({"tools": {"ask_drafter": {}}, "agents": {"desk": {}}}, through("ask_drafter")),
        ({"tools": {"write_up": {}}, "agents": {"desk": {"delegates_to": ["drafter"]}}}, through("write_up")),
        (rule('step.name.startsWith("transfer_")'), through("transfer_to_drafter")),
        (rule('step.kind == "tool_call" && !step.name.endsWith("_order")'), through("write_up")),
        (rule('step.kind == "tool_call" && step.name != "look"'), through("ask_drafter")),
    ],
)
def test_a_plain_delegation_stays_one(policy, step):
    assert found(policy, step) == {}


def test_a_glob_covers_a_tool_named_for_the_agent_that_runs_within_it():
    policy, asked = {"tools": {"ask_*": {"approval": True}}}, through("ask_drafter", start=1, end=5)
    within, after = ({"kind": "agent_invoke", "actor": "drafter", "name": "drafter", "end": end} for end in (4, 9))
    assert (found(policy, asked, within), found(policy, asked, after)) == ({"missing_approval": "critical"}, {})
