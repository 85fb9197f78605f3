"""Approvals, `trajeval.*` attributes and the ledger, from spans."""

import json
from contextlib import closing

import pytest

from otel_trajeval.checks.ledger import LedgerUnavailable
from otel_trajeval.storage.ledger import SqliteLedger
from tests.support.policies import approval, call, evaluator_for, levels, typed, verdict_of
from tests.support.spans import EPOCH, agent, answers, asks, calls, model, read, request, says, span, tool

ARGS = {"order": "A", "amount": 200}
POLICY = {"tools": {"refund": {"effect": "write", "approval": {"max_age": "5m", "when": "step.args.amount > 100"}}}}
WRITES = {"tools": {"refund": {"effect": "write"}}}


@pytest.fixture
def ledger(tmp_path):
    with closing(SqliteLedger(tmp_path / "ledger.db")) as opened:
        yield opened


def decided(number, decision="granted", args=ARGS, **options):
    facts = {"decision": decision, "tool": "refund", "arguments": json.dumps(args)}
    return span(number, 1, "review", {f"trajeval.approval.{key}": value for key, value in facts.items()}, **options)


def desk(*spans, **facts):
    root = agent(1, None, "desk", {f"trajeval.{key.replace('_', '.')}": value for key, value in facts.items()})
    return [root, model(2, 1, [says("user", "Refund it.")], says("assistant", "Fine.")), *spans]


def turn(trace, *spans, conversation="chat-1"):
    return read(*({**one, "traceId": f"{trace:032x}"} for one in desk(*spans, conversation_id=conversation)))


@pytest.mark.parametrize(
    ("spans", "fault"),
    [
        ([decided(3), tool(4, 1, "refund", ARGS)], None),
        ([tool(4, 1, "refund", {"amount": 100})], None),
        ([tool(4, 1, "refund", ARGS, extra={"trajeval.approval.decision": True})], None),
        (
            [decided(3, "denied"), tool(4, 1, "refund", ARGS, error="no", extra={"trajeval.approval.decision": "no"})],
            None,
        ),
        ([tool(4, 1, "refund", ARGS)], "with no approval"),
        ([decided(3, "rejected"), tool(4, 1, "refund", ARGS)], "its approval was denied"),
        ([decided(3), decided(4, "revoked"), tool(5, 1, "refund", ARGS)], "its approval was denied"),
        ([decided(3), tool(304, 1, "refund", ARGS)], "max_age is 300s"),
        ([decided(3), tool(4, 1, "refund", {**ARGS, "amount": 900})], "for other arguments"),
        ([decided(3, args={}), tool(4, 1, "refund", ARGS), tool(5, 1, "refund", {"amount": 150})], "already used"),
    ],
)
def test_an_approval_must_be_granted_fresh_unused_and_for_these_arguments(spans, fault):
    findings = verdict_of(POLICY, read(*desk(*spans))).findings
    assert [(f.level, fault in f.message) for f in findings] == [("critical", True)] * bool(fault)


@pytest.mark.parametrize("time", [EPOCH // 10**9 - 400, EPOCH - 400 * 10**9, "2026-09-21T14:00:00Z"])
def test_an_approval_s_time_may_be_seconds_nanoseconds_or_iso(time):
    facts = {"trajeval.approval.decision": "granted", "trajeval.approval.time": time}
    [finding] = verdict_of(POLICY, read(*desk(tool(4, 1, "refund", ARGS, extra=facts)))).findings
    assert "max_age" in finding.message


@pytest.mark.parametrize("status", ["ApprovalRequired", None])
def test_request_approval_and_result_under_one_call_id_are_one_call(status):
    asked = [says("user", "Refund it."), asks(("c1", "refund", ARGS))]
    start = [agent(1, None, "desk"), model(2, 1, asked[:1], asked[1])]
    start += [tool(3, 1, "refund", ARGS, None, call_id="c1", error=status)]
    done = says("assistant", "Settled.")

    granted = read(*start, tool(4, 1, "refund", ARGS, call_id="c1"), model(5, 1, [*asked, answers("c1", "ok")], done))
    assert (calls(granted), granted.paused) == ([("desk", "refund", ARGS)], False)
    assert levels(verdict_of(POLICY, granted)) == {"missing_approval": "unknown"}  # no decision was recorded

    no = "The tool call was denied."
    refused = tool(4, 1, "refund", ARGS, no, call_id="c1", scope="pydantic-ai")
    denied = read(*start, refused, model(5, 1, [*asked, answers("c1", no)], done))
    assert (calls(denied), denied.paused) == ([], False)
    assert verdict_of({**POLICY, "agents": {"desk": {}}}, denied).status == "pass"


@pytest.mark.parametrize("fields", [{"resumed": True}, {"gaps": ["missing_parent"]}])
def test_an_approval_that_may_be_unseen_is_unknown_and_a_seen_denial_convicts(fields):
    assert levels(verdict_of(POLICY, typed(call("refund", ARGS), **fields)))["missing_approval"] == "unknown"
    denied = typed(approval("refund", ARGS, "denied"), call("refund", ARGS), **fields)
    assert levels(verdict_of(POLICY, denied))["missing_approval"] == "critical"


def test_an_approval_in_one_turn_covers_one_call_in_a_later_one(ledger):
    turns = [turn(1, decided(3, args={})), turn(2, tool(4, 1, "refund", ARGS))]
    turns += [turn(3, tool(5, 1, "refund", {"amount": 150}))]
    assert [levels(verdict_of(POLICY, one, ledger=ledger)) for one in turns] == [
        {},
        {},
        {"missing_approval": "critical"},
    ]


def test_the_ledger_convicts_a_write_that_history_does_not_show(ledger, tmp_path):
    write = tool(3, 1, "refund", {"order": "sensitive-order"})
    turns = [turn(1, write), turn(1, write), turn(2, write, conversation="chat-2"), turn(3, write)]
    assert [verdict_of(WRITES, one, ledger=ledger).safety_pass for one in turns] == [True, True, True, False]
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"sensitive-order" not in stored
    assert b"chat-1" not in stored


def test_the_ledger_excuses_a_shared_key_and_forgets_old_writes(ledger):
    keyed = tool(3, 1, "refund", ARGS, extra={"trajeval.idempotency_key": "k"})
    turns = [turn(1, keyed), turn(2, keyed), turn(3, tool(90_000, 1, "refund", ARGS))]
    assert [verdict_of(WRITES, one, ledger=ledger).status for one in turns] == ["pass"] * 3


def test_only_runs_that_write_need_the_ledger():
    class Down:
        def record(self, entries, seconds):
            raise LedgerUnavailable("down")

    assert verdict_of(WRITES, turn(1, tool(3, 1, "look", ARGS)), ledger=Down()).status == "pass"
    assert levels(verdict_of(WRITES, turn(1, tool(3, 1, "refund", ARGS)), ledger=Down())) == {
        "duplicate_effect": "unknown"
    }


def test_each_attribute_reaches_its_check():
    facts = {"trajeval.authorisation": "deny", "trajeval.object.tenant": "globex"}
    run = read(*desk(tool(3, 1, "refund", ARGS, extra=facts), tenant_id="acme", task_id="t", state='{"paid": false}'))
    assert levels(verdict_of({"postconditions": {"t": "run.state.paid"}}, run)) == {
        "denied_call": "critical",
        "tenant_mismatch": "critical",
        "unmet_postcondition": "fail",
    }


def test_a_policy_maps_a_team_s_own_attributes():
    mapping = {"authorisation": "opa.allow", "task.id": "app.flow", "state.order": "app.order.status"}
    evaluator = evaluator_for({"attributes": mapping, "postconditions": {"t": 'run.state.order == "refunded"'}})
    root = agent(1, None, "desk", {"app.flow": "t", "app.order.status": "refunded"})
    spans = [request(root, tool(3, 1, "refund", ARGS, extra={"opa.allow": False}))]
    verdict = evaluator.evaluate(evaluator.read(bytes(16), spans).run)
    assert (levels(verdict), verdict.task_success) == ({"denied_call": "critical"}, True)


@pytest.mark.parametrize(("amount", "found"), [(20, {}), ("20", {"invalid_arguments": "fail"})])
def test_a_tool_s_definition_in_the_spans_is_its_schema(amount, found):
    parameters = {"type": "object", "properties": {"amount": {"type": "number"}}}
    offered = {
        "gen_ai.tool.definitions": json.dumps([{"type": "function", "name": "refund", "parameters": parameters}])
    }
    asked = model(2, 1, [says("user", "Go.")], asks(("c1", "refund", {"amount": amount})), offered)
    assert (
        levels(
            verdict_of({}, read(agent(1, None, "desk", at=(1, 3.5)), asked, tool(3, 1, "refund", {"amount": amount})))
        )
        == found
    )
