"""A check is not called on a run that lacks its subject, and that costs no finding."""

import pytest
from msgspec.structs import replace

from otel_trajeval.checks import Hit, check
from otel_trajeval.checks.ledger import LedgerView
from otel_trajeval.checks.runner import CheckRunner
from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.documents import Document
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.goldens import Library
from otel_trajeval.recorded.runs import load_runs
from tests.support.policies import call, evaluator_for, handoff, hidden, levels, typed
from tests.support.recordings import TRACES

PAY = {"tools": {"pay": {"effect": "write"}}}


def level_of(subject, policy, *steps):
    @check("state", "fail", only_with=subject)
    def own(run, settings):
        if subject != "write" or any(one.writes for one in run.calls):
            yield Hit("called")

    evaluator = Evaluator(CheckSet(Document("policy", policy), [own]), Library([]))
    return levels(evaluator.evaluate(typed(*steps))).get("own")


@pytest.mark.parametrize(
    ("subject", "step"),
    [
        ("repeat", call("look", {"page": 2})),
        ("error", call("ask", error="timeout")),
        ("write", call("pay")),
        ("handoff", handoff("desk", "billing")),
    ],
)
def test_it_is_called_only_with_its_subject(subject, step):
    assert level_of(subject, PAY, call("look")) is None
    assert level_of(subject, PAY, call("look"), step) == "fail"


def test_a_call_that_may_be_a_write_counts():
    policy = {"tools": {"bash": {"cases": [{"when": 'step.args.command == "rm"', "effect": "write"}]}}}
    assert level_of("write", policy, hidden("bash")) == "unknown"


def test_an_unknown_subject_is_refused():
    with pytest.raises(ValueError, match="only_with cannot be 'errors'; it can be: repeat, error"):
        check("state", "fail", only_with="errors")


def test_the_built_in_checks_find_the_same_when_none_is_skipped():
    policy = {"tools": {"issue_refund": {"effect": "write"}}, "agents": {"*": {"tools": ["*"], "delegates_to": []}}}
    runner = evaluator_for(policy).checks.for_service(None)
    every = CheckRunner(runner.policy, runner.rule_for, [(replace(one, only_with=None), s) for one, s in runner.checks])
    memory, found = LedgerView(None, "", None, None), set()
    for run in load_runs(TRACES):
        findings = runner.apply(run, memory, []).findings
        assert findings == every.apply(run, memory, []).findings
        found.update(finding.check for finding in findings)
    assert found >= {"repeated_tool_call", "unauthorised_handoff"}
