"""A tool span's arguments and result, taken out of the envelopes that instrumentations put around them."""

import re
from typing import Any, Final

from otel_trajeval.dialects.messages import read_messages, result_text
from otel_trajeval.dialects.reprs import STRING, from_repr
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import parsed, parsed_arguments
from otel_trajeval.model.content import is_mask

_CALL_ENVELOPE: Final = frozenset({"args", "kwargs", "sanitize_inputs_outputs"})
_INJECTED_OBJECT: Final = re.compile(r"<[\w.]+ object at 0x[0-9a-f]+>")
# Two patterns, because one that opens with a fixed character is found far faster.
_ENVELOPE_KEY: Final = re.compile(r'"(?:tool_call_id|raw_output|isError|is_error|error)"')
_ENVELOPE_START: Final = re.compile(r'\{\s*"(?:output"|type":\s*"text")|\[\s*\{\s*"t(?:ext|ype)"|"')
_TOOL_MESSAGE: Final = re.compile(rf"content=({STRING}) ")
_ERROR_TEXT: Final = re.compile(
    r"\s*(?:\w*(?:Error|Exception)|ERROR|error):|Error (?:executing|invoking|running|calling)\b"
)


def recorded_payloads(node: Node) -> tuple[Any, Any]:
    """The arguments and the result as the span holds them, in attributes or in events."""
    span = node.span
    arguments, result = node.first(node.keys.arguments), node.first(node.keys.result)
    if arguments is None and result is None:
        for event in span.events:
            if event.name == "gen_ai.tool.message":
                arguments = event.value("content")
            elif event.name == "gen_ai.choice":
                result = event.value("message")
            for message in read_messages(parsed(event.first(("gen_ai.input.messages", "gen_ai.output.messages")))):
                arguments = message.requests[0].args if message.requests else arguments
                result = message.result.text if message.result else result
    return arguments, result


def read_arguments(recorded: Any, node: Node) -> tuple[dict[str, Any] | None, bool]:
    """The arguments, and whether the span gave their real names."""
    value = parsed_arguments(recorded)
    if type(value) is dict and "input_str" in value and ("inputs" in value or "kwargs" in value):
        value = value.get("inputs") or parsed_arguments(value["input_str"])
    if value is None or value == "" or (type(value) is str and value.startswith(('{"', "{'"))):
        return None, False
    positional = [] if type(value) is dict else [value]
    named = value if type(value) is dict else {}
    if type(named.get("kwargs")) is dict and named.keys() <= _CALL_ENVELOPE:
        positional = named["args"] if type(named.get("args")) is list else []
        named = {key: item for key, item in named["kwargs"].items() if not _is_injected(item)}
    if positional:
        names = [name for name in _parameter_names(node) if name not in named]
        if len(names) < len(positional):
            names = [f"_{index}" for index in range(len(positional))]
        named = {**dict(zip(names, positional, strict=False)), **named}
    if named and all(type(item) is str and is_mask(item) for item in named.values()):
        return None, False
    return named, not positional


def _is_injected(value: Any) -> bool:
    """A context that the framework passes in. Its address would make equal calls differ."""
    return type(value) is str and _INJECTED_OBJECT.fullmatch(value) is not None


def _parameter_names(node: Node) -> list[str]:
    schema = parsed(node.span.value("tool.parameters"))
    properties = schema.get("properties", schema) if type(schema) is dict else None
    return list(properties) if type(properties) is dict else []


def read_result(recorded: Any) -> tuple[str | None, bool]:
    """The result's text, and whether it reports a failure."""
    if type(recorded) is str and recorded.startswith("content=") and "tool_call_id=" in recorded:
        # The text of LangChain's ToolMessage. Its ids would make equal results differ.
        found = _TOOL_MESSAGE.match(recorded)
        if found and type(message := from_repr(f"{{'content': {found[1]}}}")) is dict:
            return message["content"], recorded.endswith("status='error'") or reports_error(message["content"])
    if type(recorded) is str and not _may_be_envelope(recorded):
        return (None, False) if is_mask(recorded) else (recorded, reports_error(recorded))
    value = parsed(recorded)
    if type(value) is str and value.startswith('"') and type(quoted := parsed(f"[{value}]")) is list:
        value = quoted[0]
    failed = False
    if type(value) is dict:
        if "output" in value and value.keys() <= {"output", "kwargs"}:
            value = value["output"]
        if type(value) is dict:
            value, failed = _unwrap(value)
    text = result_text(value)
    return text, failed or reports_error(text)


def _may_be_envelope(text: str) -> bool:
    return '"' in text and (_ENVELOPE_START.match(text) is not None or _ENVELOPE_KEY.search(text) is not None)


def _unwrap(value: dict[str, Any]) -> tuple[Any, bool]:
    if value.get("type") in ("tool", "constructor") and (messages := read_messages(value)) and messages[0].result:
        return messages[0].result.text, messages[0].result.failed
    failed = value.get("isError") is True or value.get("is_error") is True
    if "raw_output" in value:
        return value.get("blocks") or value.get("content") or value["raw_output"], failed
    if value.keys() == {"type", "text"} and value["type"] == "text":  # an MCP result's only block
        return value["text"], False
    if "isError" in value and "content" in value:
        return value["content"], failed
    # A large object with an `error` field is a record of something else, such as a job.
    return value, failed or (bool(value.get("error")) and len(value) <= 3)


def reports_error(text: str | None) -> bool:
    return text is not None and not text.startswith(("{", "[")) and _ERROR_TEXT.match(text, 0, 80) is not None
