"""Finds a span's input and output messages: in one attribute, in indexed attributes, or in events and logs."""

from collections.abc import Callable
from typing import Any, Final

from otel_trajeval.dialects.messages import Message, find_messages, read_messages
from otel_trajeval.dialects.reprs import is_repr
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import parsed
from otel_trajeval.model.memo import Memo
from otel_trajeval.otlp import Event, Span

_INPUT_EVENTS: Final = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
# OpenInference wraps each level of an indexed key in its type's name.
_WRAPPERS: Final = frozenset({"message", "message_content", "tool_call"})
_MAX_KEY_PARTS: Final = 12


def recorded_input(node: Node) -> Any:
    """Several steps look at a model's input, which is long. In a large trace it is not kept between them."""
    if node.input is not None:
        return node.input
    value = node.first(node.keys.input)
    if type(value) is str and node.span.allowance is None:
        node.input = value
    return value


def input_value(node: Node) -> Any:
    return parsed(recorded_input(node))


def output_value(node: Node) -> Any:
    return parsed(node.first(node.keys.output))


def input_messages(node: Node) -> list[Message]:
    """Empty unless all of them were recorded."""
    span = node.span
    value = input_value(node)
    messages = read_messages(value)
    if messages and type(value) is dict and (system := _system_prompt(value)):
        messages[:0] = read_messages({"role": "system", "content": system})
    if not messages and not span.lost_content:
        messages = _indexed(span, node.keys.indexed_input) or read_messages(_from_events(span, _event_input))
    if not messages and _is_prose(value):
        messages = [Message("user", value)]
    if not any(message.text or message.requests or message.result for message in messages):
        return []
    return messages


def output_messages(node: Node) -> list[Message]:
    span = node.span
    value = output_value(node)
    messages = (
        read_messages(value)
        or read_messages(_from_events(span, _event_output))
        or _indexed(span, node.keys.indexed_output)
    )
    if not messages and _is_prose(value) and not is_repr(value):
        messages = [Message("assistant", value)]
    found = [message for message in messages if message.text or message.requests or message.result]
    if messages and not found:  # LiteLLM leaves a call out of the message, and indexes it
        return [message for message in _indexed(span, node.keys.indexed_output) if message.requests]
    if len(found) < len(messages):
        found[-1].unread = tuple([part for message in messages for part in message.unread])
    return found


def has_unreadable_output(node: Node) -> bool:
    """Whether it recorded a reply in a shape that we do not know."""
    value = output_value(node)
    if type(value) is str:
        return is_repr(value)
    is_structured = type(value) in (dict, list) and bool(value)
    return is_structured and (not find_messages(value) or any(message.unread for message in read_messages(value)))


def last_output(node: Node, value: Any) -> list[Message]:
    """An agent's output is often its whole conversation, of which only the end is news."""
    return read_messages(find_messages(value)[-1:] or _from_events(node.span, _event_output))


def event_input(node: Node) -> list[Message]:
    return read_messages(_from_events(node.span, _event_input))


def _system_prompt(request: dict[str, Any]) -> Any:
    """Anthropic's, Gemini's and OpenAI's Responses API keep it beside the messages."""
    config = request.get("config")
    return (
        request.get("system")
        or request.get("instructions")
        or (type(config) is dict and config.get("system_instruction"))
    )


def _is_prose(value: Any) -> bool:
    """Text that opens as JSON and did not parse was cut by an attribute length limit."""
    return type(value) is str and bool(value) and not value.startswith(('{"', "[{", "[["))


def _path(key: str) -> list[str]:
    return [part for part in key.split(".", _MAX_KEY_PARTS) if part not in _WRAPPERS] or [""]


_PATHS: Final = Memo(_path)


def _indexed(span: Span, prefixes: tuple[str, ...]) -> list[Message]:
    for prefix in prefixes:
        nested: dict[str, Any] = {}
        for key, value in span.with_prefix(prefix).items():
            path, holder = _PATHS.of(key), nested
            for place in range(len(path) - 1):
                inner = holder.get(path[place])
                if type(inner) is not dict:
                    inner = holder[path[place]] = {}
                holder = inner
            holder.setdefault(path[-1], value)
        if nested and type(listed := _with_lists(nested)) is list:
            return read_messages([{"role": "assistant", **item} for item in listed if type(item) is dict])
    return []


def _with_lists(value: Any) -> Any:
    if type(value) is not dict:
        return value
    table: dict[str, Any] = value
    indexes = [key for key in table if key.isdecimal()]
    if not indexes:
        return {key: _with_lists(item) for key, item in table.items()}
    if len(indexes) > 1:
        indexes.sort(key=_by_number)
    return [_with_lists(table[key]) for key in indexes]


def _by_number(index: str) -> tuple[int, str]:
    return len(index), index


def _from_events(span: Span, read: Callable[[Event], Any]) -> list[Any]:
    return [found for event in span.events if (found := read(event)) is not None]


def _fields(event: Event) -> dict[str, Any]:
    """An event keeps its fields in its body, in one JSON attribute, or each in an attribute of its own."""
    fields = parsed(event.body) or parsed(event.value("gen_ai.event.content"))
    if type(fields) is dict:
        return fields
    return {key: value for key in ("content", "message", "tool_calls", "id") if (value := event.value(key))}


def _content(value: Any) -> Any:
    """A list in JSON is message parts. Other JSON is what somebody said."""
    found = parsed(value)
    return found if type(found) is list and all(type(part) is dict for part in found) else value


def _event_input(event: Event) -> Any:
    role = _INPUT_EVENTS.get(event.name)
    if role is None:
        return parsed(event.first(("gen_ai.input.messages", "gen_ai.prompt")))
    fields = _fields(event)
    calls = parsed(fields.get("tool_calls"))
    return {**fields, "role": role, "content": _content(fields.get("content")), "tool_calls": calls}


def _event_output(event: Event) -> Any:
    if event.name != "gen_ai.choice":
        return parsed(event.first(("gen_ai.output.messages", "gen_ai.completion")))
    fields = _fields(event)
    message = parsed(fields.get("message"))
    if type(message) is dict and message.keys() & {"content", "tool_calls", "role"}:
        return {"role": "assistant", "tool_calls": fields.get("tool_calls"), **message}
    return {"role": "assistant", "content": _content(fields.get("message")), "tool_calls": fields.get("tool_calls")}
