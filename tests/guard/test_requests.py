"""Questions that come with their whole run."""

import json
from contextlib import closing

import pytest

from otel_trajeval.guard.engine import decide
from otel_trajeval.guard.requests import read_question
from otel_trajeval.model import InputError
from otel_trajeval.storage.ledger import SqliteLedger
from tests.support.policies import approval, call, evaluator_for

USER = {"role": "user", "content": "Pay invoice 1."}
PAY = {"actor": "desk", "name": "pay", "args": {"id": 1}}
CHECKS = evaluator_for(
    {
        "tools": {"pay": {"effect": "write", "requires": ["look"]}, "wire": {"approval": True}},
        "limits": [{"name": "few", "tool": "mail", "window": "1h", "max": 2}],
    }
).checks


@pytest.fixture
def ask():
    def answer(run, asked):
        question = read_question(json.dumps({"run": run, "call": asked}).encode(), CHECKS)
        return decide(CHECKS, ledger, "", question)[0].action

    with closing(SqliteLedger(None)) as ledger:
        yield answer


def asks(*calls):
    made = [{"id": id, "function": {"name": name, "arguments": json.dumps(args)}} for id, name, args in calls]
    return {"role": "assistant", "tool_calls": made}


def done(id, name, args, result="ok"):
    return [asks((id, name, args)), {"role": "tool", "tool_call_id": id, "content": result}]


def test_messages_may_end_with_the_request_itself(ask):
    looked = [USER, *done("a", "look", {})]
    assert [ask([], PAY), ask([USER], PAY), ask(looked, PAY)] == ["deny", "deny", "allow"]
    assert ask([*looked, asks(("b", "pay", {"id": 1}))], PAY) == "allow"
    assert ask([*looked, *done("b", "pay", {"id": 1})], PAY) == "deny"


def test_earlier_requests_of_one_message_are_under_way(ask):
    assert ask([USER, asks(("a", "look", {}), ("b", "pay", {"id": 1}))], PAY) == "deny"
    twins = [USER, *done("a", "look", {}), asks(("b", "pay", {"id": 1}), ("c", "pay", {"id": 1}))]
    assert [ask(twins, PAY | {"id": id}) for id in "bc"] == ["allow", "deny"]


def test_a_trajectory_carries_approvals_and_its_gaps(ask):
    wire = {"name": "wire", "args": {}}
    assert [ask({"steps": steps}, wire) for steps in ([], [approval("wire")], [approval("wire"), call("wire")])] == [
        "ask",
        "allow",
        "ask",
    ]
    assert ask({"steps": [call("look")], "gaps": ["cut"]}, PAY) == "ask"


@pytest.mark.parametrize("context", [{}, {"trace_id": "1" * 32}])
def test_a_call_in_the_run_and_in_the_ledger_counts_once(ask, context):
    messages, actions = [USER], []
    for number in range(3):
        actions.append(ask({"messages": messages, **context}, {"name": "mail", "args": {"n": number}}))
        messages = [*messages, *done(str(number), "mail", {"n": number}), USER]
    assert actions == ["allow", "allow", "deny"]


def test_a_repeated_request_and_a_failed_call_hold_no_share(ask):
    run, mail = {"trace_id": "1" * 32, "steps": []}, {"name": "mail", "args": {"n": 0}, "id": "c"}
    assert [ask(run, mail) for _ in "abc"] == ["allow"] * 3
    run["steps"] = [call("mail", {"n": 0}, error="404 Not Found")]
    assert [ask(run, mail | {"args": {"n": n}}) for n in (1, 2, 3)] == ["allow", "allow", "deny"]


@pytest.mark.parametrize(
    "body",
    [
        *(
            b"",
            b"{",
            b"\xff",
            b"[]",
            b"null",
            b"[" * 100_000,
            b'{"run": [], "call": {"name": "a", "args": {"n": 1e999}}}',
        ),
        *({"run": []}, {"call": PAY}, {"run": [], "call": PAY, "more": 1}),
        *(
            {"run": run, "call": PAY}
            for run in (None, "hi", {}, [1], [USER, 1], [{}], {"steps": [{"kind": "x"}]}, {"steps": 1})
        ),
        *(
            {"run": [], "call": PAY | wrong}
            for wrong in ({"name": ""}, {"name": [1]}, {"args": None}, {"args": "{}"}, {"arguments": {}})
        ),
        {"run": {"messages": [USER], "trace_id": [1]}, "call": PAY},
        {"run": {"steps": None}, "call": PAY},
        {"run": {"messages": [USER, "hi"]}, "call": PAY},
        *(
            {"run": {"messages": [USER], key: "a"}, "call": PAY}
            for key in ("servce", "service_name", "Service", "tenant_id", "traceId", "conversationId", "env")
        ),
        {"run": {"messages": [USER], "service": ["a"]}, "call": PAY},
    ],
    ids=lambda body: str(body)[:60],
)
def test_a_broken_request_is_refused(body):
    with pytest.raises(InputError):
        read_question(body if isinstance(body, bytes) else json.dumps(body).encode(), CHECKS)


@pytest.mark.parametrize("messages", [[], [USER]])
def test_what_stands_beside_the_messages_is_read(messages):
    run = {"messages": messages, "service": "shop", "tenant": 42, "model": "m", "service_tier": "auto", "tools": []}
    read = read_question(json.dumps({"run": run, "call": PAY}).encode(), CHECKS).run
    assert (read.service, read.tenant) == ("shop", "42")


def test_a_failure_does_not_free_the_share_of_its_retry(ask):
    run, mail = {"trace_id": "1" * 32, "steps": []}, {"name": "mail", "args": {"n": 0}}
    assert ask(run, mail) == "allow"
    run["steps"] = [call("mail", {"n": 0}, error="429 Too Many Requests")]
    assert [ask(run, mail | {"args": {"n": n}}) for n in (0, 1, 2)] == ["allow", "allow", "deny"]
