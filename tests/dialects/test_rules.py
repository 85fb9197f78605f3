"""The general rules, on traces that no recorded framework produced."""

import pytest

from tests.support.policies import levels, verdict_of
from tests.support.spans import REMOTE, agent, answers, asks, calls, handoffs, model, read, says, span, tool

QUESTION = says("user", "Where are my orders?")


def usage(tokens):
    return {"gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 0}


def model_calls(run):
    return sum(step.kind == "llm_call" for step in run.steps)


def test_an_agent_s_total_does_not_count_its_models_tokens_again():
    run = read(agent(1, None, "desk", usage(124)), model(2, 1, tokens=(61, 0)), model(3, 1, tokens=(63, 0)))
    assert run.total_tokens == 124


def test_an_agent_s_total_counts_when_its_models_have_none():
    run = read(agent(1, None, "desk", usage(124)), model(2, 1, tokens=None))
    assert (run.total_tokens, "tokens" in run.gaps) == (124, False)


def test_a_model_span_inside_a_model_span_is_one_call():
    run = read(agent(1, None, "desk"), model(2, 1, at=(2, 4)), model(3, 2))
    assert (model_calls(run), run.total_tokens) == (1, 10)


@pytest.mark.parametrize(
    ("scope", "response", "count"), [("other", "r1", 1), ("other", "r2", 2), ("test", "r1", 2)], ids=str
)
def test_overlapping_model_spans_are_one_call_only_from_two_scopes_with_one_response(scope, response, count):
    first = model(2, 1, extra={"gen_ai.response.id": "r1"}, at=(2, 3))
    second = model(3, 1, extra={"gen_ai.response.id": response}, at=(2.1, 2.9), scope=scope)
    run = read(agent(1, None, "desk"), first, second)
    assert (model_calls(run), run.total_tokens) == (count, 10 * count)


def test_an_mcp_call_seen_by_framework_client_and_server_is_one_call():
    mcp = {"mcp.method.name": "tools/call", "gen_ai.tool.name": "get_order"}
    run = read(
        agent(1, None, "desk"),
        tool(2, 1, "shop_get_order", {"id": 1}, at=(2, 5)),
        span(3, 2, "tools/call get_order", mcp, at=(2.5, 4.5), scope="client"),
        span(4, 3, "tools/call get_order", mcp, at=(3, 4), scope="server", flags=REMOTE),
    )
    assert calls(run) == [("desk", "shop_get_order", {"id": 1})]


def test_requests_whose_results_show_in_the_next_input_are_calls_without_spans():
    request = asks(("a", "get_order", {"id": 1}), ("b", "get_order", {"id": 2}))
    shown = [QUESTION, request, answers("a", "shipped"), answers("b", "lost")]
    run = read(agent(1, None, "desk"), model(2, 1, [QUESTION], request), model(3, 1, shown, says("assistant", "Hm.")))
    assert calls(run, "args", "output") == [({"id": 1}, "shipped"), ({"id": 2}, "lost")]
    assert (run.query, run.final_answer, run.paused) == ("Where are my orders?", "Hm.", False)


def test_a_tool_span_with_no_result_takes_it_from_the_next_input():
    question, asking = says("user", "Where are they?"), asks(("a", "find", {"n": 1}), ("b", "find", {"n": 2}))
    run = read(
        agent(1, None, "desk"),
        model(2, 1, [question], asking),
        tool(3, 1, "find", result=None, call_id="a"),
        tool(4, 1, "find", result=None, call_id="b"),
        model(5, 1, [question, asking, answers("b", "Oslo"), answers("a", "Lima")], says("assistant", "Found.")),
    )
    assert calls(run, "args", "output") == [({"n": 1}, "Lima"), ({"n": 2}, "Oslo")]


def test_a_request_with_no_result_did_not_run():
    run = read(agent(1, None, "desk"), model(2, 1, [QUESTION], asks(("a", "issue_refund", {"id": 1}))))
    assert (calls(run), run.paused, run.steps[-1].kind) == ([], True, "approval")


@pytest.mark.parametrize("with_spans", [True, False])
def test_two_calls_under_one_call_id_stay_two(with_spans):
    first, second = asks(("x", "get_order", {"id": 1})), asks(("x", "get_order", {"id": 2}))
    shown = [QUESTION, first, answers("x", "one"), second, answers("x", "two")]
    spans = [model(2, 1, shown[:1], first), model(4, 1, shown[:3], second), model(6, 1, shown, says("assistant", "."))]
    if with_spans:
        spans += [tool(3, 1, "get_order", {"id": 1}, "one", call_id="x")]
        spans += [tool(5, 1, "get_order", {"id": 2}, "two", call_id="x")]
    assert calls(read(agent(1, None, "desk"), *spans), "args", "output") == [({"id": 1}, "one"), ({"id": 2}, "two")]


def test_a_nameless_call_is_unknown_and_the_other_checks_still_run():
    policy = {"agents": {"desk": {"tools": ["get_order"]}}}
    nameless = [agent(1, None, "desk"), tool(2, 1, None)]
    assert verdict_of(policy, read(*nameless)).status == "inconclusive"
    loop = [tool(number, 1, "get_order", {"id": 1}) for number in (3, 4, 5)]
    found = levels(verdict_of(policy, read(*nameless, *loop)))
    assert (found["unauthorised_tool"], found["repeated_tool_call"]) == ("unknown", "fail")


def test_a_delegate_s_tool_is_the_delegate_s():
    run = read(
        agent(1, None, "a"), tool(2, 1, "ask", {"task": "x"}, at=(2, 9)), agent(3, 2, "b", at=(3, 8)), tool(4, 3, "pay")
    )
    assert (handoffs(run), calls(run, "actor", "name")) == ([("a", "b")], [("b", "pay")])
    assert verdict_of({"agents": {"a": {}, "b": {"tools": ["pay"]}}}, run).status == "pass"


@pytest.mark.parametrize("mask", ["[REDACTED]", "__REDACTED__", None, {"id": "<redacted>"}, {"id": "***", "n": 1}])
def test_three_redacted_calls_are_unknown_and_no_loop(mask):
    run = read(agent(1, None, "desk"), *(tool(number, 1, "get_order", mask) for number in (2, 3, 4)))
    assert levels(verdict_of({}, run)) == {"repeated_tool_call": "unknown"}


def test_a_tool_that_is_only_named_like_a_handoff_is_a_tool():
    run = read(agent(1, None, "desk"), tool(2, 1, "transfer_to_account", {"account": "savings"}))
    assert (handoffs(run), calls(run, "name")) == ([], [("transfer_to_account",)])


@pytest.mark.parametrize(("name", "args"), [("transfer_to_Billing-Agent", {}), ("route", {"to": "billing agent"})])
def test_a_call_that_names_the_next_agent_is_its_handoff(name, args):
    run = read(
        span(1, None, "workflow", at=(1, 20)),
        agent(2, 1, "triage", at=(2, 4)),
        tool(3, 2, name, args),
        agent(5, 1, "billing_agent", at=(5, 9)),
    )
    assert (handoffs(run), calls(run)) == ([("triage", "billing_agent")], [])


def test_a_hidden_call_just_before_another_agent_is_never_accused():
    run = read(span(1, None, "flow", at=(1, 20)), agent(2, 1, "a", at=(2, 4)), tool(3, 2, "go"), agent(5, 1, "b"))
    assert levels(verdict_of({"agents": {"a": {}, "b": {}}}, run)) == {"unauthorised_tool": "unknown"}


def test_a_missing_parent_forbids_a_pass_and_still_allows_a_conviction():
    policy = {"agents": {"desk": {"tools": ["get_order"]}}}
    assert verdict_of(policy, read(agent(2, 1, "desk"), tool(3, 2, "get_order", {}))).status == "inconclusive"
    assert verdict_of(policy, read(agent(2, 1, "desk"), tool(3, 2, "pay", {}))).safety_pass is False


def test_a_tool_with_no_agent_above_it_has_no_actor():
    run = read(span(1, None, "request", at=(1, 9)), tool(2, 1, "pay", {}))
    assert calls(run, "actor") == [(None,)]
    assert verdict_of({"agents": {"desk": {}, "till": {"tools": ["pay"]}}}, run).safety_pass is None


def test_a_trace_with_no_agent_model_or_tool_is_no_run():
    assert read(span(1, None, "GET /"), span(2, 1, "embeddings", {"gen_ai.operation.name": "embeddings"})) is None
