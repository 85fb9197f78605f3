"""Token counts mean the same whoever recorded them, and each part has its price."""

import json

import pytest
from msgspec import UNSET

from otel_trajeval.dialects.usage import usage_in
from otel_trajeval.policy.format import ModelPrice
from otel_trajeval.policy.prices import run_cost
from tests.support.policies import evaluator_for, failures
from tests.support.spans import agent, asks, model, read, says, span, tool

CACHED, WRITTEN = "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_creation.input_tokens"
REASONING = "gen_ai.usage.reasoning.output_tokens"


def one_call(tokens, extra=None):
    return read(agent(1, 0, "desk"), model(2, 1, [says("user", "hi")], says("assistant", "Hi."), extra, tokens=tokens))


def model_steps(run):
    return [step for step in run.steps if step.kind == "llm_call"]


@pytest.mark.parametrize(("cached", "found"), [(195_000, set()), (0, {"budget_exceeded"})])
def test_cached_tokens_cost_less(cached, found):
    policy = {"prices": {"small": {"input": 3, "cached_input": 0.3, "output": 15}}, "budgets": {"cost": 0.2}}
    assert failures(evaluator_for(policy).evaluate(one_call((200_000, 10), {CACHED: cached}))) == found


@pytest.mark.parametrize(
    ("own", "cost"),
    [({}, 3000), ({"cached_input": 0}, 2400), ({"cache_write": 2}, 3100), ({"reasoning": 1}, 2550)],
)
def test_a_part_with_no_price_costs_what_the_whole_does(own, cost):
    run = one_call((1000, 200), {CACHED: 600, WRITTEN: 100, REASONING: 50})
    assert run_cost(run, {"small": ModelPrice(input=1, output=10, **own)}) == pytest.approx(cost / 1e6)


@pytest.mark.parametrize(
    ("tokens", "extra", "counted"),
    [
        ((5, 200), {CACHED: 30_000, WRITTEN: 2000}, (32_005, 200)),
        ((32_005, 200), {CACHED: 30_000, WRITTEN: 2000}, (32_005, 200)),
        ((900, 20), {CACHED: 100, "gen_ai.usage.total_tokens": 1020}, (1000, 20)),
        ((900, 20), {CACHED: 100, "gen_ai.usage.total_tokens": 920}, (900, 20)),
        ((900, 20), {REASONING: 300}, (900, 320)),
        ((900, 400), {REASONING: 300}, (900, 400)),
    ],
)
def test_a_count_that_leaves_out_its_parts_gets_them_added(tokens, extra, counted):
    run = one_call(tokens, extra)
    assert (run.input_tokens, run.output_tokens) == counted


def test_parts_that_are_zero_are_left_unset():
    [step] = model_steps(one_call((7, 3), {CACHED: 0, REASONING: 0}))
    assert (step.cached_tokens, step.cache_write_tokens, step.reasoning_tokens) == (UNSET, UNSET, UNSET)


@pytest.mark.parametrize(("cached", "total"), [(0, 110), (40, 150)])
def test_claude_code_counts_under_its_own_keys(cached, total):
    counts = {"input_tokens": 100, "output_tokens": 10, "cache_read_tokens": cached}
    run = read(span(1, 0, "claude_code.interaction"), span(2, 1, "claude_code.llm_request", counts))
    assert run.total_tokens == total


@pytest.mark.parametrize(
    "recorded",
    [
        {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 30}},
        {"input_tokens": 70, "output_tokens": 20, "cache_read_input_tokens": 30},
        {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120, "cache_read_input_tokens": 30},
        {"input_tokens": 100, "output_tokens": 20, "input_token_details": {"cache_read": 30}},
        {"inputTokens": 70, "outputTokens": 20, "totalTokens": 120, "cacheReadInputTokens": 30},
        {"promptTokenCount": 100, "candidatesTokenCount": 20, "cachedContentTokenCount": 30},
        {"input": 70, "input_cache_read": 30, "output": 20},
        {"input": 60, "input_audio": 10, "input_cached_tokens": 30, "output": 20, "total": 120},
    ],
)
def test_every_shape_of_usage_gives_the_same_counts(recorded):
    assert counts_in(recorded) == (100, 20, 30, 0, 0)


def counts_in(recorded):
    usage = usage_in(recorded)
    return usage.input, usage.output, usage.cached, usage.cache_write, usage.reasoning


def test_geminis_thoughts_are_output():
    recorded = {"promptTokenCount": 100, "candidatesTokenCount": 20, "thoughtsTokenCount": 5, "totalTokenCount": 125}
    assert counts_in(recorded) == (100, 25, 0, 0, 5)


@pytest.mark.parametrize(
    ("second", "parent", "own"), [((250, 25), 1, (150, 15)), ((150, 25), 1, (150, 25)), ((250, 25), 9, (250, 25))]
)
def test_spring_counts_are_running_totals_only_within_one_tool_loop(second, parent, own):
    extra = {"spring.ai.model.request.tool.names": '["get_order"]', "gen_ai.response.finish_reasons": '["TOOL_CALLS"]'}
    run = read(
        span(1, 0, "call"),
        span(9, 1, "call", at=(4, 6)),
        model(2, 1, extra=extra, tokens=(100, 10)),
        tool(3, 1, "get_order"),
        model(5, parent, extra=extra, tokens=second),
    )
    assert [(step.input_tokens, step.output_tokens) for step in model_steps(run)] == [(100, 10), own]


@pytest.mark.parametrize(("other_query", "calls"), [("lamp", 1), ("desk", 2)])
def test_two_instrumentations_with_no_usage_are_one_call_if_they_show_one_reply(other_query, calls):
    reply = json.dumps([asks((None, "catalog", {"q": "lamp"}))])
    run = read(
        span(1, 0, "main", at=(0, 9)),
        agent(2, 1, "desk", scope="framework"),
        model(3, 2, extra={"gen_ai.output.messages": reply}, tokens=None, scope="framework"),
        model(4, 1, None, asks(("c1", "catalog", {"q": other_query})), tokens=None, at=(3.1, 3.4), scope="client"),
    )
    assert len(model_steps(run)) == calls
