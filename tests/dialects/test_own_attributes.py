"""The policy's `spans` section, and what happens to spans that nothing describes."""

import json

import pytest

from otel_trajeval.dialects.reprs import from_repr
from otel_trajeval.model import InputError
from otel_trajeval.otlp import split
from tests.support.policies import evaluator_for, failures
from tests.support.spans import agent, answers, asks, calls, model, read, request, says, span, tool

BOT = {"when": {"acme.type": "bot"}, "kind": "agent", "name": "acme.name"}
ACTION = {"when": {"acme.type": "action"}, "kind": "tool", "name": "acme.name", "args": "acme.in", "result": "acme.out"}
JOB = span(1, 0, "job", {"acme.type": "bot", "acme.name": "desk"}, at=(0, 9))
CHAT = (agent(1, 0, "desk"), model(2, 1, [says("user", "Refund it.")], says("assistant", "Done.")))


def action(name, **extra):
    return span(
        2, 1, "step", {"acme.type": "action", "acme.name": name, "acme.in": '{"id": 1}', "acme.out": "ok"} | extra
    )


def checked(policy, *spans):
    evaluator, [fragment] = evaluator_for(policy), split("traces", request(*spans)).fragments
    run = evaluator.read(fragment.trace_id, [fragment.data]).run
    return run, evaluator.evaluate(run)


@pytest.mark.parametrize(("name", "found"), [("issue_refund", {"unauthorised_tool"}), ("get_order", set())])
def test_own_attributes_are_mapped_in_the_policy(name, found):
    run, verdict = checked({"agents": {"desk": {"tools": ["get_order"]}}, "spans": [BOT, ACTION]}, JOB, action(name))
    assert calls(run, "actor", "name", "args", "output") == [("desk", name, {"id": 1}, "ok")]
    assert (failures(verdict), verdict.status) == (found, "fail" if found else "pass")


@pytest.mark.parametrize(
    ("extra", "step"),
    [
        ({"ok": True}, ("tool_call", None)),
        ({"ok": False, "why": "timeout"}, ("tool_call", "timeout; ok")),
        ({"gate": "blocked by rule 4"}, ("approval", "denied")),
    ],
)
def test_flags_mark_failures_and_refusals(extra, step):
    entry = ACTION | {"failed": {"ok": False}, "error": "why", "denied": {"gate": "blocked*"}}
    run, _ = checked({"spans": [BOT, entry]}, JOB, action("get_order", **extra))
    assert (run.steps[-1].kind, run.steps[-1].error) == step


def test_a_kind_by_span_name_and_values_inside_json():
    entry = {"when": {"span.name": "llm *"}, "kind": "model", "output": "reply#choices.0", "usage": "reply#usage"}
    usage = {"prompt_tokens": 9, "completion_tokens": 2}
    reply = json.dumps({"choices": [{"message": {"role": "assistant", "content": "Hi."}}], "usage": usage})
    run, _ = checked({"spans": [BOT, entry]}, JOB, span(2, 1, "llm small", {"reply": reply}))
    assert (run.steps[-1].model, run.final_answer, run.total_tokens) == ("small", "Hi.", 11)


@pytest.mark.parametrize(("scope", "count"), [("audit", 0), ("shop", 1)])
def test_the_first_entry_whose_conditions_all_hold_outranks_the_built_in_vocabularies(scope, count):
    ignored = {"when": {"span.scope": "aud*", "gen_ai.tool.name": "*"}, "kind": "other"}
    run, _ = checked({"spans": [ignored]}, agent(1, 0, "desk"), tool(2, 1, "log", scope=scope))
    assert len(calls(run)) == count


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"kind": "tool"}, "when"),
        (BOT | {"when": {}}, "when"),
        (BOT | {"when": {"acme.type": ["bot"]}}, "expected a glob"),
        (BOT | {"kind": "bot"}, "bot"),
        (BOT | {"nmae": "x"}, "nmae"),
        (BOT | {"args": "x"}, "a span of kind agent has no `args`"),
        (ACTION | {"error": "x"}, "add `failed`"),
    ],
)
def test_a_bad_entry_is_refused(entry, said):
    with pytest.raises(InputError, match=said):
        evaluator_for({"spans": [entry]})


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("step", {"acme.span.kind": "TOOL", "acme.name": "issue_refund"}),
        ("step", {"acme.toolName": "issue_refund", "acme.args": "{}"}),
        ("step", {"gen_ai.operation.name": "tool_call"}),
        ("call_tool issue_refund", {}),
        ("step", {"acme.model": "big", "acme.prompt_tokens": 9}),
    ],
)
def test_work_that_was_not_understood_forbids_a_pass(name, attributes):
    run, verdict = checked({}, *CHAT, span(5, 1, name, attributes))
    assert (run.structural_gaps, verdict.status) == (["unknown_spans"], "inconclusive")
    assert (
        checked({"spans": [{"when": {"span.name": name}, "kind": "other"}]}, *CHAT, span(5, 1, name, attributes))[
            1
        ].status
        == "pass"
    )


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("POST /tools/call", {"http.request.method": "POST", "url.path": "/tools/call", "user_agent.name": "agent"}),
        ("SELECT tools", {"db.system.name": "postgresql", "db.operation.name": "tool"}),
        ("load tools", {"tools.count": 3}),
        ("scan", {"tool.name": "linter"}),
        ("render", {"next.span_type": "action", "device.model": "phone", "input": "x"}),
        ("approval", {"trajeval.approval.tool": "issue_refund", "trajeval.approval.arguments": "{}"}),
    ],
)
def test_plumbing_leaves_a_good_run_alone_and_is_no_run(name, attributes):
    assert checked({}, *CHAT, span(5, 1, name, attributes))[1].status == "pass"
    assert read(span(5, 0, name, attributes)) is None


@pytest.mark.parametrize(("name", "gaps"), [("get_order", []), ("issue_refund", ["unknown_spans"])])
def test_a_second_record_of_a_known_step_is_no_gap(name, gaps):
    asked, question = asks(("c1", "get_order", {})), says("user", "Where is it?")
    run = read(
        agent(1, 0, "desk"),
        model(2, 1, [question], asked),
        span(3, 1, "metered", {"acme.type": "llm"}, at=(1.9, 2.6)),
        span(4, 1, "step", {"acme.type": "tool", "acme.name": name}),
        model(5, 1, [question, asked, answers("c1", "sent")], says("assistant", "Sent.")),
    )
    assert run.structural_gaps == gaps


@pytest.mark.parametrize(
    ("kinds", "is_run"), [(["llm"], True), (["agent", "tool"], True), (["tool"], False), (["agent"], False)]
)
def test_a_trace_of_unknown_work_is_an_inconclusive_run(kinds, is_run):
    spans = [span(1, 0, "job"), *(span(2 + at, 1, "step", {"acme.type": kind}) for at, kind in enumerate(kinds))]
    assert (read(*spans) is not None) == is_run
    if is_run:
        run, verdict = checked({}, *spans)
        assert (run.service, run.steps, verdict.status) == ("desk", [], "inconclusive")


@pytest.mark.parametrize(
    ("output", "finish", "status"),
    [
        ('{"acts": [{"do": "issue_refund"}]}', None, "inconclusive"),
        ("Reply(acts=[Act(do='issue_refund')])", None, "inconclusive"),
        ('{"category": "refund"}', "stop", "pass"),
        ("It has shipped.", None, "pass"),
    ],
)
def test_a_reply_that_cannot_be_read_does_not_prove_that_no_tool_ran(output, finish, status):
    extra = {"gen_ai.output.messages": output, "gen_ai.response.finish_reasons": finish}
    assert checked({}, agent(1, 0, "desk"), model(2, 1, [says("user", "Refund it.")], extra=extra))[1].status == status


def test_a_repr_becomes_plain_data():
    text = "[Message(_role=<Role.USER: 'user'>, text='a <b> c', n=-1, run=<function f.<locals>.g at 0x1>, parts=(1,))]"
    assert from_repr(text) == [{"role": "user", "text": "a <b> c", "n": -1, "run": None, "parts": [1]}]
    assert from_repr(r"Message(text='a\ud800')") == {"text": "a?"}


@pytest.mark.parametrize(
    "tail", ["'cut", "[" * 5000, "<" * 50_000, "'" + "\\'" * 50_000, "1+" * 50_000 + "1", "\0"], ids=range(6)
)
def test_a_broken_repr_stays_text(tail):
    assert from_repr("Reply(text=" + tail) == "Reply(text=" + tail


@pytest.mark.parametrize(("beneath", "actor"), [("tool", "desk"), ("model", None)])
def test_a_genkit_flow_is_an_agent_only_if_it_calls_a_model(beneath, actor):
    def genkit(number, parent, kind, name):
        return span(
            number, parent, name, {"genkit:metadata:subtype": kind, "genkit:name": name}, at=(number, 20 - number)
        )

    inner = [genkit(5, 4, "model", "small")] if beneath == "model" else []
    run = read(
        genkit(1, 0, "flow", "desk"),
        genkit(2, 1, "model", "small"),
        genkit(3, 1, "tool", "refund"),
        genkit(4, 3, "flow", "pay"),
        *inner,
    )
    assert calls(run, "actor") == ([(actor,)] if actor else [])


@pytest.mark.parametrize(("field", "is_run"), [("choices", True), ("data", False)])
def test_a_litellm_request_for_embeddings_is_no_model_call(field, is_run):
    assert (read(span(1, 0, "raw_gen_ai_request", {f"llm.openai.{field}": "[]"})) is not None) == is_run


def test_a_streamed_logfire_call_is_one_call():
    template = "streaming response from {request_data[model]!r} took {duration:.2f}s"
    reply = json.dumps(
        {"message": {"role": "assistant", "content": "Hi."}, "usage": {"prompt_tokens": 9, "completion_tokens": 2}}
    )
    run = read(
        span(1, 0, "main", at=(0, 9)),
        span(
            2,
            1,
            "request",
            {"logfire.msg_template": "Chat Completion with {request_data[model]!r}"},
            scope="logfire.openai",
        ),
        span(3, 1, template, {"logfire.msg_template": template, "response_data": reply}, scope="logfire.openai"),
    )
    assert [(step.output, step.tokens) for step in run.steps] == [("Hi.", 11)]


@pytest.mark.parametrize(("raw", "gaps"), [(True, []), (False, ["model_calls"])])
def test_litellm_without_spans_of_its_own_shows_only_its_last_call(raw, gaps):
    overwritten = span(1, 0, "POST /chat", {"llm.request.type": "completion", "hidden_params": "{}"}, at=(0, 9))
    assert read(overwritten, *[span(2, 1, "raw_gen_ai_request", scope="litellm")] * raw).structural_gaps == gaps
