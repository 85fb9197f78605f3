"""One exchange, spelt in each way that model calls get recorded."""

import json

import pytest

from tests.support.spans import agent, calls, log_record, model, read, span

ARGS = {"city": "Łódź"}
CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": json.dumps(ARGS)}}
OPENAI = [
    {"role": "user", "content": "Weather?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "rain"},
    {"role": "assistant", "content": "It rains."},
]
ANTHROPIC = [
    OPENAI[0],
    {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "weather", "input": ARGS}]},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "rain"}]},
    {"role": "assistant", "content": [{"type": "text", "text": "It rains."}]},
]
GEMINI = [
    {"role": "user", "parts": [{"text": "Weather?"}]},
    {"role": "model", "parts": [{"function_call": {"name": "weather", "args": ARGS}}]},
    {"role": "user", "parts": [{"function_response": {"name": "weather", "response": "rain"}}]},
    {"role": "model", "parts": [{"text": "It rains."}]},
]
BEDROCK = [
    {"role": "user", "content": [{"text": "Weather?"}]},
    {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c1", "name": "weather", "input": ARGS}}]},
    {"role": "user", "content": [{"toolResult": {"toolUseId": "c1", "content": [{"text": "rain"}]}}]},
    {"role": "assistant", "content": [{"text": "It rains."}]},
]
RESPONSES = [
    OPENAI[0],
    {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": json.dumps(ARGS)},
    {"type": "function_call_output", "call_id": "c1", "output": "rain"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "It rains."}]},
]
OLD_USAGE = {"gen_ai.request.model": "small", "gen_ai.usage.prompt_tokens": 7, "gen_ai.usage.completion_tokens": 3}


def assert_is_the_exchange(run):
    assert (run.query, run.final_answer, run.total_tokens) == ("Weather?", "It rains.", 20)
    assert calls(run, "actor", "name", "args", "output") == [("desk", "weather", ARGS, "rain")]


def exchange(as_span, messages=OPENAI):
    return [agent(1, None, "desk"), as_span(2, messages[:1], messages[1]), as_span(3, messages[:3], messages[3])]


def flattened(prefix, value):
    if not isinstance(value, dict | list):
        return {prefix: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {key: leaf for name, item in items for key, leaf in flattened(f"{prefix}.{name}", item).items()}


@pytest.mark.parametrize("messages", [OPENAI, ANTHROPIC, GEMINI, BEDROCK, RESPONSES])
def test_each_model_api_s_messages(messages):
    assert_is_the_exchange(read(*exchange(lambda number, shown, reply: model(number, 1, shown, reply), messages)))


def test_messages_as_structured_attributes():
    def as_span(number, shown, reply):
        return model(number, 1, extra={"gen_ai.input.messages": shown, "gen_ai.output.messages": [reply]})

    assert_is_the_exchange(read(*exchange(as_span)))


def test_openllmetry_s_indexed_attributes():
    def as_span(number, shown, reply):
        content = flattened("gen_ai.prompt", shown) | flattened("gen_ai.completion", [reply])
        return span(number, 1, "openai.chat", {"llm.request.type": "chat", **OLD_USAGE, **content})

    assert_is_the_exchange(read(*exchange(as_span)))


def test_openinference_s_indexed_attributes():
    def wrapped(messages):
        calls_of = ([{"tool_call": call} for call in message.get("tool_calls", ())] for message in messages)
        return [
            {"message": {**message, "tool_calls": found}} for message, found in zip(messages, calls_of, strict=True)
        ]

    def as_span(number, shown, reply):
        content = flattened("llm.input_messages", wrapped(shown)) | flattened("llm.output_messages", wrapped([reply]))
        tokens = {"llm.token_count.prompt": 7, "llm.token_count.completion": 3}
        return span(number, 1, "ChatCompletion", {"openinference.span.kind": "LLM", **tokens, **content})

    assert_is_the_exchange(read(*exchange(as_span)))


def test_the_older_conventions_log_records():
    logs = []

    def as_span(number, shown, reply):
        for time, message in enumerate(shown):
            body = {**message, "id": message.get("tool_call_id")}
            logs.append(log_record(number, f"gen_ai.{message['role']}.message", body, time=time))
        logs.append(log_record(number, "gen_ai.choice", {"index": 0, "message": reply}, time=9))
        return span(number, 1, "chat small", OLD_USAGE)

    spans = exchange(as_span)
    assert_is_the_exchange(read(*spans, logs=reversed(logs)))


def test_the_oldest_conventions_content_events():
    def as_span(number, shown, reply):
        events = [
            ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(shown)}),
            ("gen_ai.content.completion", {"gen_ai.completion": json.dumps([reply])}),
        ]
        return span(number, 1, "chat small", OLD_USAGE, events=events)

    assert_is_the_exchange(read(*exchange(as_span)))


def test_the_older_vercel_attributes():
    def vercel(number, parent, operation, attributes, **options):
        return span(number, parent, operation, {"ai.operationId": operation, **attributes}, **options)

    usage = {"ai.usage.promptTokens": 7, "ai.usage.completionTokens": 3}
    asked = json.dumps([{"toolCallId": "c1", "toolName": "weather", "args": json.dumps(ARGS)}])
    first = {**usage, "ai.prompt.messages": json.dumps(OPENAI[:1]), "ai.response.toolCalls": asked}
    ran = {"ai.toolCall.name": "weather", "ai.toolCall.args": json.dumps(ARGS), "ai.toolCall.result": '"rain"'}
    assert_is_the_exchange(
        read(
            vercel(1, None, "ai.generateText", {"ai.telemetry.functionId": "desk"}, at=(1, 9)),
            vercel(2, 1, "ai.generateText.doGenerate", first),
            vercel(3, 1, "ai.toolCall", ran),
            vercel(4, 1, "ai.generateText.doGenerate", {**usage, "ai.response.text": "It rains."}),
        )
    )


def test_json_cut_by_an_attribute_limit_is_hidden_and_never_the_query():
    run = read(agent(1, None, "desk"), model(2, 1, json.dumps(OPENAI[:3])[:60], OPENAI[3]))
    assert (run.query, "messages" in run.gaps) == (None, True)
