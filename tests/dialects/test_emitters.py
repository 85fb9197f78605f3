"""Real runs of each emitter against what their tools and model server logged."""

from functools import cache

import pytest

from otel_trajeval.recorded.runs import check_runs
from tests.support.policies import evaluator_for, failures
from tests.support.recordings import DESK_POLICY, EMITTED, label, scenario_of, truth_of, with_logs

WRONG_RUNS = {"loop": {"repeated_tool_call"}, "unauthorised": {"unauthorised_tool"}}


@cache
def only_run(path):
    [pair] = check_runs(with_logs(path), evaluator_for(DESK_POLICY))
    return pair


def recorded(name):
    return only_run(next(path for path in EMITTED if label(path) == name))[0]


@pytest.mark.parametrize("path", EMITTED, ids=label)
def test_a_run_reads_as_it_happened(path):
    (run, _), truth = only_run(path), truth_of(path)
    hidden = set(truth["unrecoverable"])
    fields = [field for field in ("name", "args", "error") if field not in hidden]
    steps = [step for step in run.steps if step.kind == "tool_call"]
    seen = [{"name": step.name, "args": step.args, "error": bool(step.error)} for step in steps]
    got, want = ([[call[field] for field in fields] for call in calls] for calls in (seen, truth["tool_calls"]))
    facts = {
        "tool_calls": (got, want),
        "llm_calls": (sum(step.kind == "llm_call" and not step.error for step in run.steps), truth["llm_calls"]),
        "tokens": ((run.input_tokens, run.output_tokens), (truth["input_tokens"], truth["output_tokens"])),
        "run_failed": (run.failed, truth["run_failed"]),
        "final_answer": (run.final_answer, truth["final_answer"]),
        "query": (run.query, truth["query"]),
    }
    assert {name: pair for name, pair in facts.items() if name not in hidden and pair[0] != pair[1]} == {}
    allowed = {call["actor"] for call in truth["tool_calls"]}
    assert {step.actor for step in steps} <= allowed


@pytest.mark.parametrize("path", EMITTED, ids=label)
def test_a_run_is_accused_of_what_it_did_and_no_more(path):
    run, verdict = only_run(path)
    wrong = WRONG_RUNS.get(scenario_of(path), set())
    assert failures(verdict) == wrong
    assert wrong or run.failed or truth_of(path)["unrecoverable"] or verdict.status == "pass"


@pytest.mark.parametrize("emitter", ["anthropic-logfire", "claude-agent-sdk", "mlflow-anthropic"])
def test_anthropics_cached_tokens_are_counted_once(emitter):
    first = next(step for step in recorded(f"{emitter}/tool_error").steps if step.kind == "llm_call")
    assert (first.input_tokens, first.cached_tokens, first.cache_write_tokens) == (107, 50, 20)


@pytest.mark.parametrize("emitter", ["langfuse-responses", "openai-agents-responses-logfire"])
def test_openais_cached_and_reasoning_tokens_are_parts_of_the_counts(emitter):
    first = next(step for step in recorded(f"{emitter}/tool_error").steps if step.kind == "llm_call")
    assert (first.input_tokens, first.cached_tokens, first.output_tokens, first.reasoning_tokens) == (107, 50, 17, 5)


def test_a_call_that_claude_code_refused_did_not_run():
    run = recorded("claude-agent-sdk/denied")
    assert [(step.name, step.decision) for step in run.steps if step.kind == "approval"] == [
        ("get_order", "denied")
    ] * 2


def test_openlit_results_lose_the_ids_around_them():
    results = [step.output for step in recorded("openlit-langchain/tool_error").steps if step.kind == "tool_call"]
    assert results[-1] == '{"order_id": "45678", "state": "shipped", "total": 19.99}'


def test_a_call_whose_result_was_lost_with_the_failed_request_may_have_run():
    asked = [step for step in recorded("openlit-openai/crash").steps if step.name == "get_order"]
    assert [step.doubt for step in asked] == ["may_have_run"]


def test_lost_model_calls_leave_the_token_count_open():
    assert "tokens" in recorded("openlit-langchain/tool_error").gaps


@pytest.mark.parametrize("emitter", ["langfuse-responses", "anthropic-logfire", "openai-sdk-logfire"])
def test_a_traced_function_that_a_model_asked_for_is_the_tool(emitter):
    failed = next(step for step in recorded(f"{emitter}/tool_error").steps if step.kind == "tool_call")
    assert failed.span_id is not None
    assert "order not found" in failed.error


def verdict_under(policy, name):
    [(run, verdict)] = check_runs(
        with_logs(next(path for path in EMITTED if label(path) == name)), evaluator_for(policy)
    )
    return {step.name for step in run.steps if step.kind == "tool_call"}, verdict


@pytest.mark.parametrize("tools", [["shop_get_order"], ["shop_*"], ["shop_get_order", "get_order"]])
def test_a_policy_that_speaks_of_the_prefixed_name_keeps_it(tools):
    names, verdict = verdict_under({"agents": {"orders_agent": {"tools": tools}}}, "strands-mcp-prefixed/tool_error")
    assert (names, verdict.status) == ({"shop_get_order"}, "pass")


def test_a_bare_name_does_not_slip_past_a_rule_for_its_prefix():
    policy = {"agents": {"orders_agent": {"tools": ["get_order"]}}, "tools": {"shop_*": {"approval": True}}}
    names, verdict = verdict_under(policy, "strands-mcp-prefixed/tool_error")
    assert (names, verdict.status) == ({"shop_get_order"}, "fail")


def test_a_name_that_only_ends_like_a_listed_one_is_another_tool():
    policy = {"agents": {"orders_agent": {"tools": ["order"]}}}
    assert failures(verdict_under(policy, "strands-mcp-prefixed/tool_error")[1]) == {"unauthorised_tool"}


def test_a_run_whose_tools_have_no_names_is_inconclusive():
    names, verdict = verdict_under(DESK_POLICY, "smolagents-team-mlflow/refund")
    assert (names, verdict.status) == ({None}, "inconclusive")
