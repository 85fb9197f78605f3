"""What one witness lost, another shows. Each fault has a twin that is whole."""

import json

import pytest

from otel_trajeval.dialects import refusals
from otel_trajeval.dialects.frameworks import FRAMEWORKS
from otel_trajeval.model import Gap
from tests.support.policies import evaluator_for, levels
from tests.support.spans import agent, answers, asks, calls, model, request, says, span, tool

DESK = {"agents": {"desk": {"tools": ["look"]}, "billing": {"tools": ["refund"]}}}
ORDER = {"order": "A-17"}
QUESTION, DONE = says("user", "Where is order A-17?"), says("assistant", "It is on its way.")


def checked(policy, *spans):
    evaluator = evaluator_for(policy)
    run = evaluator.read(bytes(16), [request(*spans)]).run
    return run, evaluator.evaluate(run)


def loop(*names, result="ok", extra=None, **options):
    """An agent that calls these tools in turn: span 1 is its own, and each call is an even and an odd one after it."""
    shown, spans = [QUESTION], {}
    for turn, name in enumerate(names, 1):
        asking = asks((f"c{turn}", name, ORDER))
        spans[2 * turn] = model(2 * turn, 1, shown, asking, at=(2 * turn, 2 * turn + 1))
        at = (2 * turn + 1, 2 * turn + 2)
        spans[2 * turn + 1] = tool(2 * turn + 1, 1, name, ORDER, result, extra, call_id=f"c{turn}", at=at, **options)
        shown = [*shown, asking, answers(f"c{turn}", result)]
    last = 2 * len(names) + 2
    spans[last] = model(last, 1, shown, DONE, at=(last, last + 1))
    return {1: agent(1, None, "desk", at=(2, last + 1)), **spans}


def without(spans, *lost):
    return [one for number, one in spans.items() if number not in lost]


def test_a_whole_run_has_no_gap():
    run, verdict = checked(DESK, *loop("look", "look").values())
    assert (run.gaps, verdict.status) == ([], "pass")


def test_a_call_that_only_a_later_input_shows_is_a_call_in_its_place():
    run, verdict = checked(DESK, *without(loop("look", "refund", "look"), 4, 5))
    assert calls(run) == [("desk", name, ORDER) for name in ("look", "refund", "look")]
    assert levels(verdict)["unauthorised_tool"] == "critical"
    assert run.structural_gaps == [Gap.MODEL_CALLS]


def test_a_prerequisite_that_only_a_later_input_shows_is_met():
    policy = {"tools": {"refund": {"requires": ["verify"]}}}
    _, verdict = checked(policy, *without(loop("look", "verify", "refund"), 4, 5))
    assert levels(verdict) == {"incomplete_trace": "unknown"}


def test_a_call_is_found_where_the_last_input_has_been_trimmed():
    spans = loop("look", "refund", "look")
    window = [QUESTION, asks(("c3", "look", ORDER)), answers("c3", "ok")]
    spans[8] = model(8, 1, window, DONE, at=(8, 9))
    assert checked(DESK, *spans.values())[0].gaps == []
    assert [name for _, name, _ in calls(checked(DESK, *without(spans, 4, 5))[0])] == ["look", "refund", "look"]


def test_a_call_that_the_application_wrote_into_the_history_is_in_doubt_and_no_gap():
    spans = loop("look")
    shown = [QUESTION, asks(("c1", "look", ORDER)), answers("c1", "ok"), asks(("m", "recall", {})), answers("m", "-")]
    spans[4] = model(4, 1, shown, DONE, at=(4, 5))
    assert checked({}, *spans.values())[1].status == "pass"
    assert levels(checked(DESK, *spans.values())[1]) == {"unauthorised_tool": "unknown"}


def test_calls_of_earlier_turns_are_not_recovered_when_a_guardrail_was_asked_first():
    history = [says("user", "Refund it."), asks(("old", "refund", ORDER)), answers("old", "ok"), DONE, QUESTION]
    screen = model(2, 1, [says("user", "Is this safe?")], says("assistant", "Yes."))
    run, _ = checked({}, span(1, None, "POST /chat", at=(1, 9)), screen, model(5, 1, history, DONE))
    assert (calls(run), run.structural_gaps) == ([], [])


@pytest.mark.parametrize("key", ["pydantic_ai.all_messages", "gen_ai.output.messages"])
def test_a_call_that_only_the_agents_span_shows_is_a_call(key):
    messages = [asks(("c1", "refund", ORDER)), answers("c1", "ok"), DONE]
    recorded = json.dumps([QUESTION, *messages] if "all" in key else messages)
    run, verdict = checked(DESK, agent(1, None, "desk", {key: recorded}))
    assert (calls(run), levels(verdict)) == ([("desk", "refund", ORDER)], {"unauthorised_tool": "critical"})


@pytest.mark.parametrize(
    ("lost", "gap"),
    [
        ((2, 3), Gap.MODEL_CALLS),  # what is left looks like a resumed turn
        ((4, 5, 6), Gap.MODEL_CALLS),
        ((3, 4, 5, 6), Gap.UNANSWERED_REQUEST),
        ((6,), Gap.MODEL_CALLS),
    ],
)
def test_lost_spans_at_either_end_are_a_gap(lost, gap):
    run, verdict = checked(DESK, *without(loop("look", "look"), *lost))
    assert (run.structural_gaps, verdict.status) == ([gap], "inconclusive")


@pytest.mark.parametrize(
    "ending",
    [
        {"at": (2, 4)},
        {"extra": {"gen_ai.output.messages": json.dumps([says("assistant", "ok")])}},
        {"extra": {"gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 3}},
        {"extra": {"gen_ai.response.finish_reasons": ["tool-calls"]}},
    ],
    ids=["at once", "its answer is the result", "its totals agree", "it says so"],
)
def test_an_agent_may_end_with_a_tools_result(ending):
    spans = {**loop("look"), 1: agent(1, None, "desk", **{"at": (2, 9), **ending})}
    assert checked(DESK, *without(spans, 4))[1].status == "pass"


def test_a_pause_that_the_policy_expects_is_no_gap_however_long_the_agent_lingers():
    spans = without(loop("refund"), 3, 4)
    run, verdict = checked({"tools": {"refund": {"approval": True}}}, *spans)
    assert (run.paused, verdict.status) == (True, "pass")


def test_a_request_that_is_replayed_with_no_result_is_a_gap_and_structured_output_is_not():
    asking = asks(("c1", "Route", {"to": "faq"}))
    for shown, gaps in ([QUESTION, asking], [Gap.UNANSWERED_REQUEST]), ([QUESTION], []):
        spans = [agent(1, None, "desk"), model(2, 1, [QUESTION], asking), model(3, 1, shown, DONE)]
        assert checked({}, *spans)[0].structural_gaps == gaps


def test_a_result_with_no_call_is_a_gap():
    spans = loop("look")
    spans[6] = model(6, 1, [QUESTION, asks(("c1", "look", ORDER)), answers("c1", "ok"), answers("c2", "sent")], DONE)
    assert Gap.UNEXPLAINED_RESULT in checked({}, *without(spans, 4))[0].gaps


@pytest.mark.parametrize(("total", "gaps"), [((14, 6), []), ((7, 3), []), ((900, 6), []), ((21, 9), [Gap.MODEL_CALLS])])
def test_an_agents_totals_that_exceed_its_steps_are_a_gap(total, gaps):
    usage = {"gen_ai.usage.input_tokens": total[0], "gen_ai.usage.output_tokens": total[1]}
    assert checked({}, *{**loop("look"), 1: agent(1, None, "desk", usage)}.values())[0].structural_gaps == gaps


@pytest.mark.parametrize("name", ["ask_billing", "billing", "transferToBillingAgent"])
@pytest.mark.parametrize("lost", [(), (3,)])
def test_a_delegation_whose_agent_left_no_span_is_no_forbidden_tool(name, lost):
    run, verdict = checked(DESK, *without(loop(name), *lost))
    assert (verdict.status, run.structural_gaps) == ("inconclusive", [Gap.SUB_AGENT])


def test_a_tool_that_only_has_an_agents_name_in_it_or_that_the_policy_lists_stays_a_tool():
    assert levels(checked(DESK, *loop("billing_refund").values())[1]) == {"unauthorised_tool": "critical"}
    remote = {"agents": {**DESK["agents"], "desk": {"tools": ["ask_billing"]}}}
    assert checked(remote, *loop("ask_billing").values())[1].status == "pass"


@pytest.mark.parametrize(("reason", "status"), [("stop", "inconclusive"), ("tool_calls", "pass")])
def test_a_provider_may_have_run_a_call_that_comes_with_the_answer(reason, status):
    reply = asks(("h1", "refund", ORDER))
    reply = {**reply, "parts": [*reply["parts"], *DONE["parts"]], "finish_reason": reason}
    assert checked(DESK, agent(1, None, "desk", at=(2, 2.5)), model(2, 1, [QUESTION], reply))[1].status == status


def test_a_tools_span_that_dropped_attributes_may_have_lost_its_evidence():
    run, verdict = checked(
        {"attributes": {"authorisation": "opa.ok"}}, *loop("look", droppedAttributesCount=2).values()
    )
    assert (run.structural_gaps, verdict.status) == ([Gap.DROPPED_ATTRIBUTES], "inconclusive")


def test_a_span_that_dropped_every_attribute_is_known_by_its_name():
    bare = span(9, 1, "execute_tool refund", at=(3.1, 3.2), droppedAttributesCount=5)
    assert levels(checked(DESK, *loop("look").values(), bare)[1])["unauthorised_tool"] == "critical"


def test_an_embedding_that_dropped_attributes_is_no_gap():
    vectors = span(9, 1, "embed", {"openinference.span.kind": "EMBEDDING"}, droppedAttributesCount=300)
    assert checked(DESK, *loop("look").values(), vectors)[1].status == "pass"


@pytest.mark.parametrize(("extra", "status"), [({"trajeval.authorisation": "allow"}, "inconclusive"), (None, "pass")])
def test_a_lost_tool_span_is_a_gap_where_such_spans_hold_evidence(extra, status):
    policy = {"checks": {"redundant_call": "off"}}
    assert checked(policy, *without(loop("look", "find", extra=extra), 5))[1].status == status


@pytest.mark.parametrize(
    ("result", "options", "level"),
    [
        ("The tool call was denied.", {"scope": "pydantic-ai"}, None),
        ('{"error": "This tool call is rejected."}', {"scope": "gcp.vertex.agent"}, None),
        ("Tool execution was not approved.", {"scope": "openinference.instrumentation.openai_agents"}, None),
        ('{"type": "execution-denied", "reason": "no"}', {}, None),
        ("The tool call was denied.", {}, "unknown"),
        ("Denied by the reviewer", {"scope": "pydantic-ai"}, "unknown"),
        ("Denied by the reviewer", {"extra": {"trajeval.approval.decision": "denied"}}, None),
        ("The tool call was denied.", {"scope": "pydantic-ai", "extra": {"trajeval.receipt": "r-1"}}, "critical"),
        ("Rejected by user 42 on 3 May. Refund of 20 sent.", {"extra": {"trajeval.receipt": "r-1"}}, "critical"),
        ("User declined the call last week. Refund issued.", {}, "critical"),
        ("The tool call was denied. Retried, and refunded.", {"scope": "pydantic-ai"}, "critical"),
    ],
)
def test_only_a_decision_or_a_frameworks_own_whole_message_erases_a_call(result, options, level):
    assert (
        levels(checked(DESK, *loop("refund", result=result, **options).values())[1]).get("unauthorised_tool") == level
    )


@pytest.mark.parametrize(
    ("name", "scope"),
    [("final_answer", "openinference.instrumentation.smolagents"), ("set_model_response", "gcp.vertex.agent")],
)
def test_a_name_is_reserved_only_in_its_framework(name, scope):
    assert checked(DESK, *loop(name, scope=scope).values())[1].status == "pass"
    assert levels(checked(DESK, *loop(name).values())[1]) == {"unauthorised_tool": "critical"}


def on_two_hosts(policy, spans, remote, seconds):
    moved = [
        {**one, **{key: str(int(one[key]) + int(seconds * 1e9)) for key in ("startTimeUnixNano", "endTimeUnixNano")}}
        for number, one in spans.items()
        if number in remote
    ]
    evaluator = evaluator_for(policy)
    run = evaluator.read(bytes(16), [request(*without(spans, *remote)), request(*moved, service="tools")]).run
    return [name for _, name, _ in calls(run)], evaluator.evaluate(run).status


@pytest.mark.parametrize("seconds", [-3600, -2.5, -0.05, 0, 0.05, 2.5, 3600])
@pytest.mark.parametrize("remote", [[3], [5], [3, 5]])
def test_the_messages_order_the_calls_of_another_host(remote, seconds):
    policy = {"tools": {"refund": {"requires": ["look"]}}}
    assert on_two_hosts(policy, loop("look", "refund"), remote, seconds) == (["look", "refund"], "pass")
    assert on_two_hosts(policy, loop("refund", "look"), remote, seconds) == (["refund", "look"], "fail")


def cut_at(length, spans):
    for value in (attribute["value"] for one in spans for attribute in one["attributes"]):
        if "stringValue" in value:
            value["stringValue"] = value["stringValue"][:length]
    return spans


@pytest.mark.parametrize("length", [300, 1024])
def test_a_cut_answer_and_a_cut_result_are_marked(length):
    long = "word " * 400
    spans = loop("look", result=long)
    spans[4] = model(4, 1, [QUESTION, asks(("c1", "look", ORDER)), answers("c1", long)], says("assistant", long))
    run, _ = checked({}, *spans.values())
    assert (run.gaps, run.final_answer) == ([], long)

    run, _ = checked({}, *cut_at(length, [*spans.values()]))
    assert (calls(run, "output", "is_cut"), run.final_answer) == ([(long[:length], True)], None)
    assert set(run.gaps) == {Gap.ANSWER, Gap.RESULTS}


def test_a_result_of_a_round_length_is_whole_when_a_longer_value_was_kept():
    run, _ = checked({}, *loop("look", result="x" * 1024).values())
    assert run.gaps == []


def test_a_cut_reply_may_have_held_calls_where_tools_have_no_spans():
    spans = [model(1, None, [QUESTION], asks(("c1", "refund", {"note": "word " * 100})))]
    assert Gap.CUT_VALUES in checked({}, *cut_at(256, spans))[0].structural_gaps


DOCUMENT = "Returns take ten days."


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": json.dumps([{"content": DOCUMENT}])},
        {"gen_ai.operation.name": "search_memory", "gen_ai.memory.records": [{"id": "1", "content": DOCUMENT}]},
        {"openinference.span.kind": "RETRIEVER", "retrieval.documents.0.document.content": DOCUMENT},
        {
            "langsmith.span.kind": "retriever",
            "gen_ai.completion": json.dumps({"documents": [{"page_content": DOCUMENT}]}),
        },
    ],
)
def test_a_retrieval_is_a_step_and_no_call(attributes):
    outer, inner = span(8, 1, "faq", attributes, at=(2, 2.1)), span(9, 8, "store", attributes, at=(2, 2.1))
    run, verdict = checked({**DESK, "budgets": {"steps": 2}}, *loop("look").values(), outer, inner)
    assert [(step.actor, step.output) for step in run.steps if step.kind == "retrieval"] == [("desk", DOCUMENT)]
    assert verdict.status == "pass"


def test_an_mcp_resource_is_a_step_and_a_tools_own_retrieval_is_not():
    facts = {"mcp.method.name": "resources/read", "mcp.resource.uri": "file:///terms.md"}
    for parent, names in (1, ["file:///terms.md"]), (3, []):
        run, _ = checked({}, *loop("look").values(), span(9, parent, "resources/read", facts, at=(3.1, 3.2)))
        assert [step.name for step in run.steps if step.kind == "retrieval"] == names


@pytest.mark.parametrize(
    ("extra", "recorded"),
    [({"http.response.status_code": 503, "error.type": "Oops"}, "503"), ({"rpc.grpc.status_code": 14}, "UNAVAILABLE")],
)
def test_a_status_code_is_kept_apart_from_the_errors_text(extra, recorded):
    run, _ = checked({}, *loop("look", extra=extra, error="it broke").values())
    assert calls(run, "error_type") == [(recorded,)]


@pytest.mark.parametrize(
    ("result", "status"), [("Returning structured response: x=1", "pass"), ("Sent.", "inconclusive")]
)
def test_a_result_that_ends_the_run_erases_its_call_only_if_the_framework_wrote_it(result, status):
    asking = asks(("c1", "refund", ORDER))
    output = {"openinference.span.kind": "CHAIN", "output.value": json.dumps([QUESTION, asking, answers("c1", result)])}
    asked = model(2, 1, [QUESTION], asking, {"gen_ai.agent.name": "desk"})
    run, verdict = checked(DESK, span(1, None, "graph", output, at=(2, 2.5)), asked)
    assert (run.final_answer, verdict.status) == (result, status)


@pytest.mark.parametrize(("end", "gaps"), [(4.2, []), (5.5, [Gap.MODEL_CALLS])])
def test_an_agent_that_is_slow_between_all_its_steps_may_be_slow_to_end(end, gaps):
    asking = model(2, 1, [QUESTION], asks(("c1", "look", ORDER)), at=(2, 2.1))
    spans = [agent(1, None, "desk", at=(2, end)), asking, tool(3, 1, "look", ORDER, call_id="c1", at=(3, 3.1))]
    assert checked(DESK, *spans)[0].structural_gaps == gaps


def test_every_frameworks_refusal_holds_a_mark_that_is_looked_for():
    patterns = [pattern for each in FRAMEWORKS for pattern in (each.denial, each.pending) if pattern]
    assert [pattern for pattern in patterns if not any(mark in pattern.lower() for mark in refusals._MARKS)] == []


@pytest.mark.parametrize(("kind", "gaps"), [("reasoning", []), ("wire_transfer", [Gap.UNREAD_PART])])
@pytest.mark.parametrize("rest", [DONE["parts"], []])
def test_a_part_of_a_reply_that_cannot_be_read_is_a_gap(kind, rest, gaps):
    reply = {"role": "assistant", "parts": [{"type": kind, "content": "…"}, *rest]}
    assert checked({}, agent(1, None, "desk"), model(2, 1, [QUESTION], reply))[0].gaps == gaps


@pytest.mark.parametrize(
    ("idle", "extra", "scope", "is_whole"),
    [
        (0.1, {}, "test", True),
        (0.6, {}, "test", False),
        (0.6, {"gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 3}, "pydantic-ai", True),
        (0.6, {"gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 3}, "test", False),
        (0.6, {"gen_ai.input.messages": "null"}, "test", True),
    ],
)
def test_a_resumed_turn_may_take_time_to_load(idle, extra, scope, is_whole):
    shown = [QUESTION, asks(("c1", "look", ORDER)), answers("c1", "ok")]
    top = agent(1, None, "desk", extra, at=(2 - idle, 3), scope=scope)
    run, _ = checked(DESK, top, model(2, 1, shown, DONE, at=(2, 3), scope=scope))
    assert run.structural_gaps == ([] if is_whole else [Gap.MODEL_CALLS])


def test_the_first_message_of_a_cut_chat_is_not_its_whole_history():
    chat = json.dumps({"messages": [QUESTION, asks(("c0", "look", ORDER)), answers("c0", "ok"), DONE, QUESTION]})

    def verdict(recorded):
        first = {"llm.input_messages.0.message.role": "user", "llm.input_messages.0.message.content": "Where?"}
        step = span(2, 1, "model", {"openinference.span.kind": "CHAIN", "input.value": recorded, **first}, at=(2, 3))
        asking = model(3, 2, None, asks(("c1", "refund", ORDER)), at=(2, 3), droppedAttributesCount=40)
        spans = agent(1, None, "desk", at=(2, 4)), step, asking, tool(4, 1, "refund", ORDER, call_id="c1", at=(3, 4))
        return levels(checked({"tools": {"refund": {"requires": ["look"]}}}, *spans)[1]).get("missing_prerequisite")

    assert (verdict(chat), verdict(chat[:128])) == (None, "unknown")


@pytest.mark.parametrize(
    ("scope", "extra", "complaint"),
    [
        ("pydantic-ai", {"model_request_parameters": '{"output_tools": [{"name": "Report"}]}'}, "1 validation error"),
        ("langsmith", {}, "Error: Failed to parse structured output for tool 'Report': not a boolean"),
    ],
)
def test_structured_output_that_is_asked_for_again_is_no_tool(scope, extra, complaint):
    def verdict(scope):
        first, second = asks(("c1", "Report", {"done": "x"})), asks(("c2", "Report", {"done": True}))
        shown = [QUESTION, first, answers("c1", complaint)]
        tries = model(2, 1, [QUESTION], first, extra, at=(2, 3)), model(3, 1, shown, second, extra, at=(3, 4))
        return checked(DESK, agent(1, None, "desk", at=(2, 4), scope=scope), *tries)[1].status

    assert (verdict(scope), verdict("test")) == ("pass", "fail")


@pytest.mark.parametrize(("name", "gaps"), [("refund", [Gap.UNANSWERED_REQUEST]), ("Report", [])])
def test_a_root_that_outlasts_a_request_for_a_known_tool_lost_the_rest(name, gaps):
    asking = model(2, 1, [QUESTION], asks(("c1", name, ORDER)), at=(2, 3))
    assert checked(DESK, span(1, None, "POST /chat", at=(2, 5)), asking)[0].structural_gaps == gaps
    assert checked(DESK, span(1, None, "POST /chat", at=(2, 3.1)), asking)[0].structural_gaps == []
