import json
from typing import get_args

import pytest

from otel_trajeval.checks.catalogue import built_in_checks
from otel_trajeval.checks.check import Need
from otel_trajeval.doctor.diagnosis import diagnose
from otel_trajeval.doctor.facts import FACTS
from tests.support import spans
from tests.support.cli import trajeval
from tests.support.recordings import DESK_POLICY, EMITTED, RECORDINGS, recording, scenario_of

SPAN_ONLY = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY"
UNHIDE = ("OpenInference", "OPENINFERENCE_HIDE_INPUTS=false")
# Each set-up's dialect, and the setting whose absence made its `no_content` recording.
SET_UPS = {
    "crewai-openinference": UNHIDE,
    "google-adk-native": ("OpenTelemetry GenAI", "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true"),
    "langgraph-langsmith": ("LangSmith", "LANGSMITH_HIDE_INPUTS=false"),
    "langgraph-openinference": UNHIDE,
    "langgraph-openllmetry": ("OpenLLMetry", "TRACELOOP_TRACE_CONTENT=true"),
    "llama-index-openinference": UNHIDE,
    "openai-agents-openinference": UNHIDE,
    "openai-agents-otel": ("OpenTelemetry GenAI", SPAN_ONLY),
    "pydantic-ai-native": ("OpenTelemetry GenAI", "include_content=True"),
    "smolagents-openinference": UNHIDE,
    "strands-agents-native": ("OpenTelemetry GenAI", "gen_ai_unredacted_attributes"),
    "vercel-ai-native": ("OpenTelemetry GenAI", "recordInputs: true"),
}


@pytest.fixture
def doctor(tmp_path):
    def run(*files, policy=DESK_POLICY | {"tools": {"issue_refund": {"effect": "write"}}}):
        (tmp_path / "policy.yaml").write_text(json.dumps(policy))
        done = trajeval("doctor", *files, "--policy", tmp_path / "policy.yaml", "--format", "json")
        assert (done.status, done.errors) == (0, "")
        return done.objects

    return run


def written(tmp_path, *trace):
    (tmp_path / "trace.pb").write_bytes(spans.request(*trace))
    return tmp_path / "trace.pb"


def remedies(diagnosis):
    return {name: fact["remedy"] for name, fact in diagnosis["facts"].items() if fact["remedy"]}


@pytest.mark.parametrize("set_up", SET_UPS)
def test_it_names_the_dialect_and_the_setting_that_shows_content(doctor, set_up):
    dialect, setting = SET_UPS[set_up]
    [seeing], [blind] = (doctor(recording(f"{set_up}/{name}")) for name in ("refund", "no_content"))
    assert dialect in seeing["dialects"]
    assert remedies(seeing).keys().isdisjoint({"whole", "actors", "arguments", "results", "messages", "tokens"})
    assert all(setting in remedies(blind)[fact] for fact in ("arguments", "results", "messages"))
    assert [each["checks"]["duplicate_effect"]["state"] for each in (seeing, blind)] == ["ready", "blind"]
    nameless = set_up.startswith(("crewai", "llama-index"))
    assert blind["checks"]["unauthorised_tool"]["state"] == ("blind" if nameless else "ready")
    assert (setting in remedies(blind).get("actors", "")) == nameless
    # Whatever a check could not decide is explained by something that it lacks.
    assert [name for name, check in blind["checks"].items() if check["unknown_runs"] and not check["lacks"]] == []


def test_each_instrumentation_is_summed_up_apart(doctor):
    folders = (RECORDINGS / "traces" / name for name in ("pydantic-ai-native", "openai-agents-openinference"))
    first, second = doctor(*folders)
    assert [(each["instrumentations"], each["runs"]) for each in (first, second)] == [
        (["Pydantic AI"], 8),
        (["OpenInference"], 8),
    ]
    assert first["checks"]["repeated_tool_call"] == {
        "state": "partial",
        "lacks": ["arguments", "results"],
        "declare": None,
        "unknown_runs": 1,
    }


def test_the_policy_decides_what_is_wanted(doctor):
    policy = {"content": "off", "checks": {"denied_call": "off"}, "rules": [{"name": "own", "deny": "false"}]}
    [diagnosis] = doctor(recording("pydantic-ai-native/no_content"), policy=policy)
    states = {name: check["state"] for name, check in diagnosis["checks"].items()}
    assert [states[name] for name in ("repeated_tool_call", "denied_call", "own")] == ["off", "off", "ready"]
    assert (states["unauthorised_tool"], diagnosis["checks"]["unauthorised_tool"]["declare"]) == (
        "undeclared",
        "`agents`",
    )
    assert remedies(diagnosis).keys() == {"version", "tenant"}


def test_an_unknown_instrumentation_gets_the_conventions_advice(doctor, tmp_path):
    call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look_up"}
    [diagnosis] = doctor(written(tmp_path, spans.span(2, 1, "execute_tool", call)))
    assert diagnosis["instrumentations"] == []
    advice = remedies(diagnosis)
    assert SPAN_ONLY in advice["arguments"]
    assert "gen_ai.agent.name" in advice["actors"]
    assert "gen_ai.usage.input_tokens" in advice["tokens"]
    assert "OTEL_TRACES_SAMPLER=always_on" in advice["whole"]


def test_spans_with_no_run_are_traced_to_their_scopes(tmp_path):
    done = trajeval("doctor", written(tmp_path, spans.span(1, None, "GET /", scope="flask\x1b[2J")))
    assert done.status == 2
    assert "the spans come from flask" in done.errors
    assert "\x1b" not in done.errors


def test_people_get_the_same_in_words_and_no_content():
    done = trajeval("doctor", "-", stdin=recording("google-adk-native/no_content").read_bytes())
    assert "Instrumentation: Google ADK (gcp.vertex.agent)" in done.output
    assert "no    tool arguments   0 of 1" in done.output
    assert "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true" in done.output
    assert "45678" not in trajeval("doctor", recording("google-adk-native/refund")).output


def test_whatever_a_check_can_need_has_a_remedy_and_each_declaration_is_in_words():
    assert set(get_args(Need)) <= FACTS.keys()
    assert [name for name, check in built_in_checks().items() if check.declaration == "a declaration"] == []


def acme(number, parent, kind, name):
    attributes = {"acme.type": kind, "acme.name": name, "acme.in": '{"id": "45678"}', "acme.out": "ok"}
    return spans.span(number, parent, "step", attributes)


@pytest.mark.parametrize("call", [acme(2, 1, "tool", "issue_refund"), spans.span(2, 1, "call_tool issue_refund")])
def test_the_proposed_entries_make_an_unknown_emitter_readable(doctor, tmp_path, call):
    trace = written(tmp_path, acme(1, 0, "agent", "faq_agent"), call)
    [diagnosis] = doctor(trace)
    text = trajeval("doctor", trace).output
    assert "- {when: {acme.type: agent}, kind: agent, name: acme.name, input: acme.in, output: acme.out}" in text
    assert "45678" not in text
    [mapped] = doctor(trace, policy=DESK_POLICY | {"spans": diagnosis["spans"]})
    assert (mapped["dialects"], mapped["spans"]) == (["the policy's spans"], [])
    [verdict] = trajeval("check", trace, "--policy", tmp_path / "policy.yaml", "--format", "json").objects
    assert "faq_agent called issue_refund" in verdict["findings"][0]["message"]


def test_entries_are_proposed_when_no_run_is_found(tmp_path):
    done = trajeval("doctor", written(tmp_path, acme(1, 0, "bot", "desk"), acme(2, 1, "action", "get_order")))
    assert done.status == 2
    assert "{when: {acme.type: action}, kind: tool, name: acme.name, args: acme.in, result: acme.out}" in done.errors


def test_a_function_with_a_name_and_arguments_is_not_passed_over(tmp_path):
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "faq_agent"}
    call = {"function.name": "issue_refund", "function.arguments": "{}"}
    trace = written(tmp_path, spans.span(1, 0, "desk", agent), spans.span(2, 1, "step", call))
    [run] = trajeval("show", trace, "--format", "json").objects
    assert "unknown_spans" in run["gaps"]


def test_every_recorded_emitter_is_named_and_needs_no_entries():
    for path in EMITTED:
        if scenario_of(path) == "unauthorised":
            [diagnosis] = diagnose([path], None, None)
            assert (bool(diagnosis.instrumentations), diagnosis.spans) == (True, []), path
