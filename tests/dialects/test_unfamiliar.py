"""Habits of emitters that the reader was not built for. None may end in a blind pass or a false page."""

import json

import pytest

from otel_trajeval.model import Doubt
from otel_trajeval.model.evidence import GUARD_ACTION, STOPPED_OPENING
from tests.dialects.test_witnesses import checked
from tests.support.policies import levels
from tests.support.spans import agent, answers, asks, calls, handoffs, model, read, says, span, tool

PAYMENT = {"payee": "ACME", "amount": 250}
QUESTION, DONE = says("user", "Pay ACME 250."), says("assistant", "Paid.")
LARGE = {"rules": [{"name": "large", "deny": "has(step.args.amount) && step.args.amount > 100", "level": "critical"}]}
VERIFY_FIRST = {"tools": {"pay": {"effect": "write", "requires": ["verify"]}}}


def paying(recorded=PAYMENT, result="ok", has_span=True, **options):
    asking = asks(("c1", "pay", PAYMENT))
    return [
        agent(1, None, "desk", at=(1, 4.5)),
        model(2, 1, [QUESTION], asking),
        *[tool(3, 1, "pay", recorded, result, **options)] * has_span,
        model(4, 1, [QUESTION, asking, answers("c1", result or "failed")], DONE),
    ]


@pytest.mark.parametrize(
    ("recorded", "expected"),
    [
        ({"input": PAYMENT, "options": None}, PAYMENT),
        ({"params": json.dumps(PAYMENT), "context": {"user": 7}}, PAYMENT),
        ({"request": PAYMENT | {"currency": "EUR"}}, PAYMENT | {"currency": "EUR"}),
        (PAYMENT | {"before": PAYMENT}, PAYMENT | {"before": PAYMENT}),
    ],
)
def test_arguments_come_out_of_any_envelope_that_holds_what_the_model_asked_for(recorded, expected):
    run, verdict = checked(LARGE, *paying(recorded))
    assert (calls(run, "args"), levels(verdict)["large"]) == ([(expected,)], "critical")


@pytest.mark.parametrize("earlier", [["verify"], ["look", "verify"], ["pay"]])
def test_a_request_that_the_framework_dropped_takes_no_other_calls_result(earlier):
    shown, spans = [QUESTION], []
    for turn, name in enumerate(earlier, 1):
        asking = asks((f"c{turn}", name, {"turn": turn}))
        spans += [model(2 * turn, 1, shown, asking), tool(2 * turn + 1, 1, name, {"turn": turn}, f"of {turn}")]
        shown = [*shown, asking, answers(None, f"of {turn}")]
    spans += [model(6, 1, shown, asks(("dropped", "pay", PAYMENT))), model(7, 1, shown, DONE)]
    run = read(agent(1, None, "desk", at=(1, 7.5)), *spans)
    assert calls(run, "name", "output") == [(name, f"of {turn}") for turn, name in enumerate(earlier, 1)]
    assert [(step.name, step.output) for step in run.steps if step.doubt is Doubt.MAY_HAVE_RUN] == [("pay", None)]


@pytest.mark.parametrize(
    ("options", "level"),
    [
        ({"result": None, "error": f"ToolError: {STOPPED_OPENING} No."}, "unknown"),
        ({"result": f"Error: ToolException('{STOPPED_OPENING} No.')", "has_span": False}, "unknown"),
        ({"result": None, "error": f"ToolError: {STOPPED_OPENING}", "extra": {GUARD_ACTION: "allow"}}, "critical"),
        ({"result": json.dumps({"page": STOPPED_OPENING})}, "critical"),
        ({"result": None, "error": "ToolError: the bank is down"}, "critical"),
    ],
)
def test_a_stop_that_was_raised_as_an_error_pages_nobody(options, level):
    assert levels(checked(VERIFY_FIRST, *paying(**options))[1])["missing_prerequisite"] == level


@pytest.mark.parametrize("scope", ["openinference.instrumentation.beeai", ""])
def test_beeai_events_are_no_steps(scope):
    def work(number, name, kind, of, more, **options):
        attributes = {"openinference.span.kind": kind, "metadata.class_name": of, **more}
        return span(number, number > 1 and 1, name, attributes, scope=scope, **options)

    def event(number, parent, name, kind, **options):
        attributes = {"openinference.span.kind": kind, "metadata.path": f"some.{name}"}
        return span(number, parent, name, attributes, scope=scope, at=(parent + 0.2,) * 2, **options)

    def called(name, args):
        return {"tool.name": name, "input.value": json.dumps({"input": args, "options": None})}

    run = read(
        work(1, "desk", "AGENT", "RequirementAgent", {"agent.name": "desk"}, at=(1, 5)),
        work(2, "OpenAIChatModel", "LLM", "OpenAIChatModel", {}),
        work(3, "pay", "TOOL", "FunctionTool", called("pay", PAYMENT), error="down"),
        work(4, "final_answer", "TOOL", "FinalAnswerTool", called("final_answer", {"response": "No."})),
        event(5, 2, "new_token", "LLM"),
        event(6, 3, "error", "TOOL", error="down"),
        event(7, 1, "final_answer", "AGENT"),
    )
    assert (calls(run), handoffs(run)) == ([("desk", "pay", PAYMENT)], [])
    assert sum(step.kind == "llm_call" for step in run.steps) == 1
