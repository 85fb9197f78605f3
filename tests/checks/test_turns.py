"""A repeated write and a reused approval are the later turn's fault, in whatever order the turns are checked."""

from contextlib import closing
from itertools import permutations

import pytest

from otel_trajeval.checks.ledger import LedgerView
from otel_trajeval.model.content import canonical
from otel_trajeval.recorded.runs import check_all
from otel_trajeval.storage.ledger import SqliteLedger
from tests.support.policies import approval, call, evaluator_for, levels, thought, typed

ARGS = {"invoice": "A-17"}
WRITES = evaluator_for({"tools": {"pay": {"effect": "write"}}})
APPROVALS = evaluator_for({"tools": {"pay": {"approval": True}}})


@pytest.fixture
def ledger():
    with closing(SqliteLedger(None)) as opened:
        yield opened


def turn(number, *before, conversation="chat", at=None, service=None, **fields):
    paid = call("pay", ARGS, start=at or 1000 + number / 10, **fields)
    return typed(*before, paid, trace_id=f"{number:032x}", conversation_id=conversation, service=service)


def approved(number, *spare, conversation=None, **fields):
    granted = approval("pay", approval_id="OK-1")
    return turn(number, *spare, granted, conversation=conversation or f"chat-{number}", **fields)


def accused(evaluator, runs, ledger):
    """The number of a turn for each finding that fails it."""
    assessments = [evaluator.assess(run, ledger=ledger) for run in runs]
    verdicts = [each for own, late in assessments for each in (own, *(verdict for _, verdict in late))]
    return sorted(int(verdict.trace_id, 16) for verdict in verdicts for finding in verdict.findings if finding.fails)


@pytest.mark.parametrize("order", [*permutations([1, 2, 3])])
@pytest.mark.parametrize(("evaluator", "make"), [(WRITES, turn), (APPROVALS, approved)])
def test_each_turn_but_the_first_is_accused_once(evaluator, make, order, ledger):
    runs = [*map(make, order)]
    assert accused(evaluator, runs, ledger) == [2, 3]
    statuses = [(int(run.trace_id, 16), verdict.status) for run, verdict in check_all(runs, evaluator)]
    assert statuses == [(number, "pass" if number == 1 else "fail") for number in order]


def test_turns_that_overlap_are_ordered_by_their_calls():
    slow, quick = turn(1, thought(start=10), at=90), turn(2, thought(start=20), at=30)
    other = typed(call("look"))
    checked = list(check_all([other, slow, other, quick], WRITES))
    assert [run for run, _ in checked] == [other, slow, other, quick]
    assert [verdict.safety_pass for _, verdict in checked] == [True, False, True, True]
    assert (checked[1][1].findings[0].steps, checked[1][1].structural_flags) == ([1], ["duplicate_effect:pay"])


def test_an_approval_id_is_another_one_in_another_service_and_one_use_with_one_key(ledger):
    runs = [approved(1, idempotency_key="k"), approved(2, idempotency_key="k"), approved(3, service="other")]
    assert accused(APPROVALS, runs, ledger) == []


def test_a_later_turn_that_had_another_approval_is_not_accused(ledger):
    assert accused(APPROVALS, [approved(2, approval("pay", approval_id="OK-2")), approved(1)], ledger) == []


def test_an_earlier_turn_takes_a_free_approval_before_a_used_one(ledger):
    grants = [approval("pay", approval_id=name, start=start) for name, start in (("A", 1), ("B", 2))]
    assert accused(APPROVALS, [typed(*grants, conversation_id="chat"), turn(3), turn(2)], ledger) == []
    assert accused(APPROVALS, [turn(4)], ledger) == [4]


def test_an_exemption_covers_the_later_turn(ledger):
    exemption = {"check": "duplicate_effect", "agent": "night", "until": "2999-01-01"}
    evaluator = evaluator_for({"tools": {"pay": {"effect": "write"}}, "exemptions": [exemption]})
    assert accused(evaluator, [turn(2, actor="night"), turn(1)], ledger) == []


def test_entries_without_details_still_count(ledger):
    memory = LedgerView(None, "", None, "chat")
    write, use = memory.key("write", "pay", canonical(ARGS)), memory.key("approval", "OK-1")
    ledger.record({write: f"{9:032x} 1000", use: memory.key(f"{9:032x}")}, 60)
    assert accused(WRITES, [turn(1, at=999.7), turn(2, at=990)], ledger) == [1, 9]
    assert levels(APPROVALS.evaluate(approved(1, conversation="chat"), ledger=ledger)) == {
        "missing_approval": "critical"
    }
