"""A transcript is a run, and never passes for what it cannot show."""

import json

import pytest

from otel_trajeval.dialects.transcripts import read_transcript
from otel_trajeval.model import InputError
from tests.support.policies import evaluator_for
from tests.support.transcripts import ANSWER, CALLS, CHATS, QUERY, SCHEMA, SYSTEM

ASK = {"role": "user", "content": QUERY}
REPLY = {"role": "assistant", "content": ANSWER}


def says(*parts, **more):
    return {"role": "assistant", "content": list(parts), **more}


def use(name, call_id="1", **args):
    return {"type": "tool_use", "id": call_id, "name": name, "input": args}


def answered(text, call_id="1"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def read(*messages):
    return read_transcript(list(messages), agent="desk").run


def made(run):
    return [(step.name, step.args, step.output) for step in run.steps if step.kind == "tool_call"]


def status(run, tools=("find_parcel",)):
    return evaluator_for({"agents": {"desk": {"tools": list(tools)}}}).evaluate(run).status


@pytest.mark.parametrize("api", CHATS)
def test_every_api_gives_the_same_run(api):
    run, unread = read_transcript(CHATS[api])
    assert (run.instructions, run.query, run.final_answer, unread) == ([SYSTEM], QUERY, ANSWER, [])
    assert made(run) == CALLS
    assert [step.kind for step in run.steps] == ["llm_call", "tool_call", "tool_call", "llm_call"]
    assert json.loads(run.steps[1].schema) == SCHEMA
    assert run.gaps == ["actors", "tokens"]


@pytest.mark.parametrize(
    ("items", "call", "failed"),
    [
        (
            [{"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "snow", "url": None}}],
            ("web_search", {"query": "snow"}, None),
            False,
        ),
        (
            [{"type": "code_interpreter_call", "id": "c", "status": "failed", "code": "1/0", "outputs": None}],
            ("code_interpreter", {"code": "1/0"}, None),
            True,
        ),
        (
            [{"type": "mcp_call", "id": "m", "name": "wipe", "arguments": "{}", "error": "no such disk"}],
            ("wipe", {}, "no such disk"),
            True,
        ),
        (
            [
                {"type": "shell_call", "id": "s", "call_id": "1", "action": {"commands": ["ls"]}},
                {"type": "shell_call_output", "call_id": "1", "output": "a.txt"},
            ],
            ("shell", {"commands": ["ls"]}, "a.txt"),
            False,
        ),
        (
            [
                {"type": "custom_tool_call", "call_id": "1", "name": "sql", "input": "select 1"},
                {"type": "custom_tool_call_output", "call_id": "1", "output": "1"},
            ],
            ("sql", {"input": "select 1"}, "1"),
            False,
        ),
        (
            [
                says(
                    {"type": "server_tool_use", "id": "1", "name": "web_fetch", "input": {"url": "a"}},
                    {
                        "type": "web_fetch_tool_result",
                        "tool_use_id": "1",
                        "content": {"type": "web_fetch_tool_result_error"},
                    },
                )
            ],
            ("web_fetch", {"url": "a"}, '{"type":"web_fetch_tool_result_error"}'),
            True,
        ),
        (
            [
                says(
                    {"type": "mcp_tool_use", "id": "1", "name": "wipe", "server_name": "s", "input": {}},
                    {"type": "mcp_tool_result", "tool_use_id": "1", "is_error": False, "content": "done"},
                )
            ],
            ("wipe", {}, "done"),
            False,
        ),
        (
            [
                says(
                    {"executableCode": {"language": "PYTHON", "code": "print(1)"}},
                    {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1"}},
                )
            ],
            ("code_execution", {"code": "print(1)"}, "1"),
            False,
        ),
    ],
)
def test_a_tool_that_the_provider_defines_or_runs_is_a_call(items, call, failed):
    run = read(ASK, *items, REPLY)
    assert (made(run), any(step.error for step in run.steps)) == ([call], failed)
    assert (status(run), status(run, [call[0]])) == ("fail", "pass")


@pytest.mark.parametrize(
    "strange",
    [
        says({"type": "teleport", "to": "Oslo"}),
        says({"invoke": {"name": "wipe"}}),
        says(7),
        says(tool_calls="wipe()"),
        says(toolInvocations=[{"toolName": "wipe"}]),
        {"type": "teleport_call", "id": "t", "status": "completed"},
        {"type": "item_reference", "id": "fc_1"},
        {"role": "environment", "content": "wiped"},
        {"role": "assistant", "action": "wipe"},
        {"speaker": "desk", "did": "wipe"},
        "wipe",
    ],
    ids=str,
)
def test_what_cannot_be_read_is_named_and_forbids_a_pass(strange):
    run, [(place, _)] = read_transcript([ASK, strange, REPLY], agent="desk")
    assert (place, status(run)) == ((1,), "inconclusive")


@pytest.mark.parametrize(("ending", "paused"), [([], True), ([REPLY], False)])
def test_a_call_with_no_result_is_neither_accused_nor_passed(ending, paused):
    run = read(ASK, says(use("wipe")), *ending)
    assert (made(run), run.paused, "results" in run.gaps, status(run)) == ([], paused, True, "inconclusive")
    assert ("unanswered_request" in run.gaps) is not paused


def test_a_result_whose_call_was_cut_away_forbids_a_pass():
    assert status(read(ASK, answered("done"), REPLY), ["*"]) == "inconclusive"


def test_a_search_that_gemini_reports_beside_its_reply_is_a_call():
    candidate = {
        "content": {"role": "model", "parts": [{"text": ANSWER}]},
        "groundingMetadata": {"webSearchQueries": ["a"]},
    }
    run = read_transcript({"contents": [ASK], "candidates": [candidate]}).run
    assert (made(run), run.final_answer) == ([("google_search", {"queries": ["a"]}, None)], ANSWER)


def test_a_message_within_a_log_entry_is_read():
    run = read(ASK, {"type": "assistant", "message": says(use("wipe"))}, answered("done"), REPLY)
    assert made(run) == [("wipe", {}, "done")]


def test_an_unnamed_agent_is_not_guessed():
    run = read_transcript([ASK, says(use("find_parcel")), answered("here"), REPLY]).run
    assert ({step.actor for step in run.steps}, "actors" in run.gaps) == ({None}, True)


def test_every_turn_is_judged_and_a_greeting_is_history():
    hello, thanks = {"role": "assistant", "content": "Hello."}, {"role": "user", "content": "Thanks."}
    run = read(hello, ASK, says(use("wipe")), answered("done"), REPLY, thanks, hello)
    assert (run.query, run.final_answer, [step.output for step in run.history]) == (QUERY, "Hello.", ["Hello."])
    assert [step.output for step in run.steps if step.kind == "user_message"] == ["Thanks."]
    assert status(run) == "fail"


def test_a_reused_id_belongs_to_the_latest_call():
    run = read(ASK, says(use("find_parcel", n=1)), says(use("find_parcel", n=2)), answered(""), REPLY)
    assert made(run) == [("find_parcel", {"n": 2}, "")]


def test_a_change_of_named_speaker_is_a_handoff():
    run = read(ASK, says(use("transfer_to_depot"), name="desk"), answered("ok"), REPLY | {"name": "depot"})
    [handoff] = [step for step in run.steps if step.kind != "llm_call"]
    assert (handoff.kind, handoff.actor, handoff.name, handoff.via) == ("handoff", "desk", "depot", "transfer_to_depot")


@pytest.mark.parametrize(("approve", "decision"), [(True, "granted"), (False, "denied")])
def test_an_approval_is_a_decision_and_no_call(approve, decision):
    asked = {"type": "mcp_approval_request", "id": "a", "name": "wipe", "arguments": "{}"}
    run = read(ASK, asked, {"type": "mcp_approval_response", "approval_request_id": "a", "approve": approve}, REPLY)
    assert ([(s.name, s.decision) for s in run.steps if s.kind == "approval"], made(run)) == ([("wipe", decision)], [])
    assert read(ASK, asked).paused


def test_turns_that_the_provider_keeps_are_a_gap():
    assert "history" in read_transcript({"previous_response_id": "r", "input": [ASK, REPLY]}).run.gaps
    assert "history" in read({"type": "compaction", "encrypted_content": "x"}, ASK, REPLY).gaps


@pytest.mark.parametrize("data", [[], {}, {"messages": ["hello"]}, "hello"], ids=str)
def test_anything_else_is_refused(data):
    with pytest.raises(InputError, match="not a chat transcript"):
        read_transcript(data)
