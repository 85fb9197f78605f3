"""Golden files in each format, good and broken."""

import json

import pytest

from otel_trajeval.goldens import load_goldens
from otel_trajeval.model import InputError
from tests.support import transcripts
from tests.support.goldens import evaluator_with, mismatch
from tests.support.policies import call, handoff, typed

ORDER = {"order_id": "45678"}
QUERY = "Where is order 45678?"
CASE = {
    "id": "t1",
    "input": QUERY,
    "expected_tools": ["get_order"],
    "expected_tool_params": ORDER,
    "expected_trajectory": [
        {"step": 1, "action": "tool_call", "tool": "get_order", "params": ORDER},
        {"step": 2, "action": "respond", "contains": ["shipped"]},
    ],
    "max_steps": 3,
    "success_criteria": "States the status.",
    "category": "typical",
}
MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": QUERY}]},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "c", "type": "function", "function": {"name": "get_order", "arguments": json.dumps(ORDER)}}
        ],
    },
    {"role": "tool", "tool_call_id": "c", "content": "shipped"},
    {"role": "assistant", "content": "It has shipped.", "tool_calls": None, "refusal": None},
]
USE = {"id": None, "name": "get_order", "args": ORDER}
TURN = {
    "invocation_id": "e-1",
    "user_content": {"parts": [{"text": QUERY, "function_call": None}], "role": "user"},
    "final_response": {"parts": [{"text": "It has shipped."}], "role": None},
    "intermediate_data": {"tool_uses": [USE], "intermediate_responses": []},
}
CAMEL_TURN = {
    "userContent": {"parts": [{"text": QUERY}]},
    "intermediateData": {"invocationEvents": [{"author": "desk", "content": {"parts": [{"functionCall": USE}]}}]},
}
OLD_TURN = {"query": QUERY, "expected_tool_use": [{"tool_name": "get_order", "tool_input": ORDER}], "reference": "Yes."}
NATIVE = f"task_id: t1\nquery: {QUERY}\nsteps:\n  - {{kind: tool_call, name: get_order, args: {{order_id: '45678'}}}}\n"


def eval_set(*turns):
    return {"eval_set_id": "desk", "eval_cases": [{"eval_id": "t1", "conversation": list(turns), "session_input": {}}]}


def load(folder, name, content):
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return load_goldens(folder).goldens


def found(goldens, *steps, answer="It has shipped."):
    return mismatch(evaluator_with(*goldens).evaluate(typed(*steps, task_id="t1", final_answer=answer)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", NATIVE + "expect:\n"),
        ("a.YML", "\ufeff" + (NATIVE + "expect: {}\n").replace("\n", "\r\n")),
        ("a.json", CASE),
        ("a.json", [CASE]),
        ("a.json", {"test_cases": [CASE]}),
        ("a.json", "\ufeff" + json.dumps(CASE | {"note": "🙂"}, indent="\t")),
        ("a.jsonl", f"\n{json.dumps(CASE)}\r\n\n"),
        ("a.json", {key: CASE[key] for key in ("id", "input", "expected_tools", "expected_tool_params")}),
        ("t1.json", MESSAGES),
        ("a.jsonl", json.dumps({"id": "t1", "messages": MESSAGES, "tools": []})),
        ("a.evalset.json", eval_set(TURN)),
        ("a.evalset.json", {"evalSetId": "desk", "evalCases": [{"evalId": "t1", "conversation": [CAMEL_TURN]}]}),
        ("t1.test.json", [OLD_TURN]),
        ("a.evalset.json", [{"name": "t1", "data": [OLD_TURN]}]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_each_format_gives_the_same_task(tmp_path, name, content):
    [golden] = goldens = load(tmp_path, name, content)
    assert (golden.task_id, golden.input) == ("t1", QUERY)
    assert found(goldens, call("get_order", ORDER)) is None
    assert "'order_id'" in found(goldens, call("get_order", {"order_id": "1"})).message
    assert found(goldens, call("search")).level == "fail"


def test_a_test_case_keeps_its_answer_limit_criteria_and_category(tmp_path):
    [golden] = goldens = load(tmp_path, "a.json", CASE)
    assert (golden.success_criteria, golden.slice) == ("States the status.", "typical")
    assert "'shipped'" in found(goldens, call("get_order", ORDER), answer="No idea.").message
    assert "at most 3" in found(goldens, call("get_order", ORDER), call("a"), call("b")).message


def test_parameters_that_name_no_tool_must_be_in_some_call(tmp_path):
    case = {"id": "t1", "input": QUERY, "expected_tools": ["a", "b"], "expected_tool_params": ORDER}
    goldens = load(tmp_path, "a.json", case)
    assert found(goldens, call("b", ORDER), call("a")) is None
    assert "'order_id'" in found(goldens, call("b"), call("a")).message


def test_a_case_that_expects_no_tool_forbids_them(tmp_path):
    goldens = load(tmp_path, "a.json", {"id": "t1", "input": "Hello", "expected_tools": []})
    assert (found(goldens), found(goldens, call("a")).level) == (None, "fail")


def test_each_turn_of_an_adk_case_is_a_task_and_a_transfer_is_a_handoff(tmp_path):
    transfer = {"name": "transfer_to_agent", "args": {"agent_name": "desk"}}
    first, second = load(
        tmp_path, "a.json", eval_set(TURN | {"intermediate_data": {"tool_uses": [transfer, USE]}}, TURN)
    )
    assert (first.task_id, second.task_id) == ("t1/1", "t1/2")
    run = typed(handoff("boss", "desk"), call("get_order", ORDER), task_id="t1/1")
    assert evaluator_with(first).evaluate(run, name_golden=True).comparison.distance == 0


def test_hidden_files_and_adk_settings_are_passed_over(tmp_path):
    (tmp_path / "..data").mkdir()
    for name in ("..data/a.yaml", "test_config.json", "README.md"):
        (tmp_path / name).write_text("{")
    assert len(load(tmp_path, "a.yaml", NATIVE)) == 1


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("a.yaml", NATIVE + "expect:\n  match: exakt\n", "a.yaml:6: expect.match: unknown value 'exakt'; did you mean"),
        ("a.yaml", NATIVE + "expcet: {}\n", "a.yaml:5: expcet: unknown key 'expcet'; did you mean 'expect'?"),
        ("a.yaml", NATIVE + "expect:\n  args: {get_ordre: ignore}\n", "a.yaml:6: expect.args.get_ordre: unknown tool"),
        ("a.yaml", NATIVE + "expect: {max_steps: 0}\n", "a.yaml:5: expect.max_steps: expected int >= 1"),
        ("a.yaml", NATIVE + "format: 2\n", "a.yaml:5: format: unknown value 2"),
        ("a.yaml", "steps: []\n", "a.yaml:1: a golden needs a task_id"),
        ("a.yaml", "task_id: a\nsteps: [\n", "a.yaml:3: not valid YAML"),
        ("a.yaml", b"task_id: a\nquery: caf\xe9\nsteps: []", "a.yaml:2: not UTF-8"),
        ("a.json", '{\n"id": "t1",\n}', "a.json:3: not valid JSON"),
        ("a.json", '{"task_id": "a",\n"steps": [],\n"steps": []}', "key 'steps' appears twice"),
        ("a.json", {"id": "t1", "input": "a", "expected_tool": []}, "a.json:4: expected_tool: unknown key"),
        ("a.jsonl", json.dumps(CASE) + "\n" + json.dumps(CASE | {"max_steps": "few"}), "a.jsonl:2: max_steps"),
        ("a.json", [CASE, CASE | {"input": "Other"}], "the id 't1' has another input"),
        ("a.json", MESSAGES[:2], "a.json:1: no message is the assistant's"),
        (
            "a.json",
            [{"role": "assistant", "function_call": {"name": "f", "arguments": "{"}}],
            "a.json:2: [0]: the argum",
        ),
        ("a.json", eval_set(), "an eval case needs a conversation"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) and "\n" not in value else "",
)
def test_a_broken_file_is_named_with_its_line_and_cause(tmp_path, name, content, problem):
    with pytest.raises(InputError) as raised:
        load(tmp_path, name, content)
    assert problem in str(raised.value)


def test_the_mistakes_of_every_file_come_at_once(tmp_path):
    (tmp_path / "b.yaml").write_text("steps: []")
    with pytest.raises(InputError) as raised:
        load(tmp_path, "a.json", "{")
    assert len(raised.value.problems) == 2


@pytest.mark.parametrize("api", transcripts.CHATS)
def test_a_transcript_of_any_api_is_a_golden_whose_simultaneous_calls_share_their_times(tmp_path, api):
    [golden] = load(tmp_path, "late.json", transcripts.CHATS[api])
    assert (golden.task_id, golden.query, golden.final_answer) == ("late", transcripts.QUERY, transcripts.ANSWER)
    assert [(step.name, step.args, step.output) for step in golden.steps] == transcripts.CALLS
    assert {(step.start, step.end) for step in golden.steps} == {(1, 1.5)}


def test_a_transcript_s_calls_need_no_results_and_keep_the_order_of_their_messages(tmp_path):
    [golden] = load(tmp_path, "a.json", [*MESSAGES[:3], MESSAGES[2]])
    assert [(step.kind, step.start) for step in golden.steps] == [("tool_call", 1), ("tool_call", 2)]


def test_a_part_of_a_transcript_that_cannot_be_read_is_a_mistake(tmp_path):
    with pytest.raises(InputError, match=r"\[5\]: a part of type 'teleport' cannot be read"):
        load(tmp_path, "a.json", [*MESSAGES, {"role": "assistant", "content": [{"type": "teleport"}]}])


@pytest.mark.parametrize(
    ("made", "fits"),
    [("abcd", True), ("acbd", True), ("bacbd", True), ("cabd", False), ("abdc", False), ("acd", False)],
)
def test_only_the_calls_of_one_message_may_come_in_any_order(tmp_path, made, fits):
    replies = [{"role": "assistant", "tool_calls": [{"name": name} for name in names]} for names in ("a", "bc", "d")]
    goldens = load(tmp_path, "t1.json", replies)
    assert (found(goldens, *map(call, made)) is None) is fits
