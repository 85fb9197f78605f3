"""Who acted, where the spans do not say, or say it in a way that misleads."""

import pytest

from tests.support.policies import call, evaluator_for, levels, typed, verdict_of
from tests.support.spans import REMOTE, SERVER, agent, answers, asks, calls, handoffs, model, request, says, span, tool

POLICY = {"agents": {"faq_agent": {"tools": ["search"]}, "orders_agent": {"tools": ["refund"]}}}
QUESTION, DONE = says("user", "When do you open?"), says("assistant", "At nine.")
WORK = [model(3, 2), tool(4, 2, "refund", {}), model(5, 2)]


def run_of(*requests, policy=POLICY):
    return evaluator_for(policy).read(bytes(16), requests).run


def actors(*spans, service="desk", **options):
    return [actor for actor, *_ in calls(run_of(request(*spans, service=service), **options))]


@pytest.mark.parametrize("name", ["faq_agent", "FaqAgent", "app.agents.faq_agent", "FaqAgent.forward"])
def test_a_plain_span_is_the_agent_when_the_policy_lists_its_name(name):
    spans = [span(1, None, "POST /chat", at=(1, 9)), span(2, 1, name, at=(2, 5.5)), *WORK]
    assert (actors(*spans), actors(*spans, policy={})) == (["faq_agent"], [None])


def test_the_nearest_listed_span_counts_and_a_calls_own_label_outranks_it():
    spans = [span(1, None, "orders_agent", at=(1, 5.5)), span(2, 1, "faq_agent", at=(2, 5.5))]
    assert actors(*spans, *WORK) == ["faq_agent"]
    assert actors(*spans, tool(4, 2, "refund", {}, extra={"gen_ai.agent.name": "till"})) == ["till"]


@pytest.mark.parametrize("root", [span(2, None, "POST /chat"), agent(2, None, None), agent(2, None, "Strands Agents")])
def test_the_service_is_the_agent_when_the_policy_lists_its_name(root):
    run = run_of(request(root, *WORK, service="faq-agent"))
    assert levels(verdict_of(POLICY, run)) == {"unauthorised_tool": "critical"}
    assert calls(run, "actor") == [("faq_agent",)]


def test_the_service_is_not_blamed_for_an_agent_that_it_hosts():
    assert actors(agent(2, None, "orders_agent"), *WORK, service="faq_agent") == ["orders_agent"]
    assert actors(*WORK, service="faq_agent") == [None]  # the span that named it is lost


def test_another_service_is_a_sub_agent_if_a_model_runs_in_it_and_else_works_for_its_caller():
    caller = request(agent(1, None, "faq_agent"), tool(2, 1, "search", {}, at=(2, 6)))
    run = run_of(caller, request(*WORK, service="orders_agent"))
    assert (handoffs(run), calls(run, "actor")) == ([("faq_agent", "orders_agent")], [("orders_agent",)])
    assert calls(run_of(caller, request(WORK[1], service="orders_agent")), "actor") == [("faq_agent",)] * 2


@pytest.mark.parametrize("inner", [None, "agent", "LangGraph"])
def test_a_nameless_or_stock_named_agent_inside_a_named_one_is_the_same(inner):
    run = run_of(request(agent(1, None, "faq_agent"), agent(2, 1, inner), *WORK))
    assert (calls(run, "actor"), handoffs(run)) == ([("faq_agent",)], [])


def test_a_stock_name_that_the_policy_lists_is_a_name():
    assert actors(agent(1, None, "faq_agent"), agent(2, 1, "agent"), *WORK, policy={"agents": {"agent": {}}}) == [
        "agent"
    ]


@pytest.mark.parametrize(("args", "actor"), [({"subagent_type": "auditor"}, "auditor"), ({"task": "Go."}, "Agent")])
def test_a_stock_named_agent_beneath_a_tool_is_the_one_that_the_call_asked_for(args, actor):
    spans = [agent(1, None, "faq_agent"), tool(9, 1, "Task", args, at=(1.5, 100)), agent(2, 9, "Agent")]
    assert actors(*spans, *WORK) == [actor]


@pytest.mark.parametrize(
    ("policy", "level"),
    [
        ({"agents": {"*": {"tools": ["search"]}}}, "critical"),
        ({"agents": {"faq_agent": {"tools": ["search"]}}}, "critical"),
        ({"agents": {"faq_agent": {"tools": ["search"]}}, "unlisted_agents": "warn"}, "unknown"),
        (POLICY, "unknown"),
        ({"agents": {"*": {"tools": ["re*"]}}}, None),
    ],
)
def test_a_call_that_no_agent_may_make_fails_whoever_made_it(policy, level):
    assert levels(verdict_of(policy, typed(call("refund", actor=None)))).get("unauthorised_tool") == level


@pytest.mark.parametrize("kind", ["GUARDRAIL", "EVALUATOR"])
@pytest.mark.parametrize("at", [2, 6])
@pytest.mark.parametrize("own_agent", [None, "screener"])
def test_a_model_inside_a_guardrail_is_not_the_agent(kind, at, own_agent):
    guard = span(7, 1, "screen", {"openinference.span.kind": kind}, at=(at, at + 1))
    inner = agent(8, 7, own_agent, at=(at, at + 1)) if own_agent else span(8, 7, "chain", at=(at, at + 1))
    screening = model(9, 8, [says("user", "Is this safe?")], asks(("v", "Verdict", {"safe": True})), at=(at, at + 1))
    run = run_of(request(agent(1, None, "faq_agent"), model(4, 1, [QUESTION], DONE), guard, inner, screening))
    assert (run.query, run.final_answer, run.total_tokens, handoffs(run)) == ("When do you open?", "At nine.", 20, [])
    assert {step.actor for step in run.steps if step.span_id == screening["spanId"]} == {own_agent}
    assert verdict_of(POLICY, run).status == "pass"


def test_a_guard_around_every_model_call_wraps_the_agents_own():
    guard = span(2, 1, "guard", {"openinference.span.kind": "GUARDRAIL"}, at=(2, 5))
    assert run_of(request(agent(1, None, "faq_agent"), guard, model(3, 2, [QUESTION], DONE))).final_answer == "At nine."


@pytest.mark.parametrize(
    ("name", "at", "is_nested"),
    [("ask_orders_agent", (0, 20), True), ("help", (1.9, 5.6), True), ("help", (0, 20), False)],
)
def test_an_agent_beside_its_caller_runs_within_the_call_that_names_it_or_fits_it(name, at, is_nested):
    caller = [span(9, None, "workflow", at=(0, 30)), agent(1, 9, "faq_agent", at=(0, 30)), tool(8, 1, name, {}, at=at)]
    run = run_of(request(*caller, agent(2, 9, "orders_agent", at=(2, 5.5)), *WORK))
    assert (handoffs(run) == [("faq_agent", "orders_agent")], len(calls(run))) == (is_nested, 2 - is_nested)


def mcp(number, parent, side, error=None, **options):
    facts = {"mcp.method.name": "tools/call", "error.type": error and "tool_error"}
    if side == "client":
        return span(number, parent, "MCP send tools/call refund", facts, error=error, scope="mcp", **options)
    facts |= {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}
    return span(number, parent, "tools/call refund", facts, error=error, scope="mcp", kind=SERVER, **options)


@pytest.mark.parametrize("sides", ["f", "c", "s", "fc", "fs", "cs", "fcs"])
@pytest.mark.parametrize("fails", [False, True])
def test_an_mcp_call_is_one_call_that_failed_if_any_of_its_spans_did(sides, fails):
    asking = asks(("c1", "refund", {"order": 7}))
    spans = [agent(1, None, "orders_agent"), model(2, 1, [QUESTION], asking)]
    spans.append(model(8, 1, [QUESTION, asking, answers("c1", "no such order")], DONE))
    for depth, side in enumerate(sides):
        place, error = (3 + depth, 2 + depth if depth else 1), "" if fails and side == sides[-1] else None
        options = {"at": (3 + depth / 10, 4 - depth / 10), "error": error}
        if side == "f":
            spans.append(tool(*place, "refund", {"order": 7}, "no such order", **options))
        else:
            spans.append(mcp(*place, "client" if side == "c" else "server", **options))
    [(*call, error)] = calls(run_of(request(*spans)), "name", "args", "output", "error")
    assert (call, error is not None) == (["refund", {"order": 7}, "no such order"], fails)


def test_an_mcp_request_that_worked_at_its_second_attempt_did_not_fail():
    attempts = [mcp(3, 2, "client", "timed out"), mcp(4, 2, "client")]
    assert calls(run_of(request(agent(1, None, "a"), tool(2, 1, "refund", {}, at=(2, 5)), *attempts)), "error") == [
        (None,)
    ]


@pytest.mark.parametrize("parent", [None, 1])
def test_a_servers_lone_span_is_no_run(parent):
    assert run_of(request(mcp(2, parent, "server", flags=REMOTE))) is None
    assert run_of(request(mcp(2, None, "client"))) is not None
