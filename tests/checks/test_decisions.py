"""Only a recorded or declared decision grants or denies a call."""

import pytest

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.recorded.runs import check_all
from tests.support.policies import approval, call, evaluator_for, levels, typed, verdict_of
from tests.support.spans import agent, answers, asks, model, read, says

ARGS = {"to": "A-17", "amount": 300}
POLICY = {"tools": {"wire": {"effect": "write", "approval": {"when": "step.args.amount > 100"}}}}
DENIALS = {"denials": [r"Stopped by compliance \(case \d+\)"]}
STOPPED = "Stopped by compliance (case 7)"


def wire(args=ARGS, output="sent", **fields):
    return call("wire", args, output, **fields)


def found(policy, *steps, **fields):
    return levels(verdict_of(policy, typed(*steps, **fields)))


@pytest.mark.parametrize("words", ["No", "Approved, go ahead", "Denied", "Lieber nicht", None])
def test_the_words_of_a_request_neither_grant_nor_deny_it(words):
    assert found(POLICY, approval("wire", ARGS, None, output=words), wire()) == {"missing_approval": "unknown"}


def test_a_recorded_decision_settles_a_request():
    asked = approval("wire", ARGS, None)
    assert found(POLICY, asked, approval("wire", ARGS), wire()) == {}
    assert found(POLICY, approval("wire", ARGS), asked, wire()) == {}
    assert found(POLICY, asked, approval("wire", ARGS, "denied"), wire()) == {"missing_approval": "critical"}
    assert found(POLICY, approval("wire", ARGS, "denied"), asked, wire()) == {"missing_approval": "unknown"}


def test_one_request_leaves_only_one_call_in_doubt():
    findings = verdict_of(POLICY, typed(approval("wire", None, None), wire(), wire({"amount": 400}))).findings
    assert [(finding.level, finding.steps) for finding in findings] == [("unknown", [1]), ("critical", [2])]


@pytest.mark.parametrize("result", ["The operator did not approve this action.", "Nobody signed this off.", "sent"])
def test_a_result_with_no_span_does_not_prove_that_a_guarded_call_ran(result):
    asked = [says("user", "Wire it."), asks(("c1", "wire", ARGS))]
    after = model(3, 1, [*asked, answers("c1", result)], says("assistant", "That is all."))
    run = read(agent(1, None, "desk"), model(2, 1, asked[:1], asked[1]), after)
    assert levels(verdict_of(POLICY, run)) == {"missing_approval": "unknown"}


def test_a_span_a_receipt_a_grant_or_no_need_for_one_proves_it():
    assert found(POLICY, wire(call_id="c1", span_id="0a")) == {"missing_approval": "critical"}
    assert found(POLICY, wire(call_id="c1", receipt="R-1")) == {"missing_approval": "critical"}
    assert found(POLICY, *[approval("wire"), wire(call_id="c1")] * 2)["duplicate_effect"] == "critical"
    assert found(POLICY, *[wire({"amount": 5}, call_id="c1")] * 2)["duplicate_effect"] == "critical"
    assert found(POLICY, approval("wire"), wire(call_id="c1"), wire(call_id="c2"))["missing_approval"] == "unknown"


def test_a_declared_denial_is_a_denied_request_for_checks_and_rules():
    policy = POLICY | DENIALS | {"agents": {"desk": {}}, "rules": [{"name": "never", "deny": 'step.name == "wire"'}]}
    ran = {"missing_approval": "critical", "unauthorised_tool": "critical", "never": "fail"}
    assert found(policy, wire(output=f"{STOPPED}\n")) == found(policy, wire(error=STOPPED)) == {}
    assert found(policy, wire(output=STOPPED, receipt="R-1")) == ran
    assert found(policy, wire(output=f"{STOPPED}, then released and sent")) == ran
    assert found(POLICY | DENIALS, approval("wire"), wire(), history=[wire(output=STOPPED)]) == {}
    assert found(POLICY | DENIALS, wire(output=STOPPED), wire(), resumed=True) == {"missing_approval": "critical"}


def test_a_declared_denial_meets_no_golden(tmp_path):
    (tmp_path / "pay.yaml").write_text(
        "{task_id: pay, steps: [{kind: tool_call, actor: desk, name: wire}], expect: {args: ignore}}"
    )
    run, goldens = typed(wire(output=STOPPED), task_id="pay"), Evaluator.load(None, tmp_path).goldens
    assert levels(Evaluator(evaluator_for().checks, goldens).evaluate(run)) == {}
    evaluator = Evaluator(evaluator_for(DENIALS).checks, goldens)
    assert levels(evaluator.evaluate(run)) == {"golden_path": "fail"}
    [(shown, _)] = check_all([run], evaluator)
    assert [each.steps[0].kind for each in (run, shown, evaluator.redacted(run))] == ["tool_call", *["approval"] * 2]
