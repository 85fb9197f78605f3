"""Chat messages, in the shapes of the GenAI conventions and of each model API and framework that gets recorded."""

from typing import Any, Final

from otel_trajeval.dialects.values import as_name, parsed_arguments
from otel_trajeval.model.content import as_text, is_mask

_ROLES: Final = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "developer": "system",
    "function": "tool",
    "tool-call": "assistant",
    "tool-response": "tool",
    "AIMessageChunk": "assistant",
    "HumanMessage": "user",
    "AIMessage": "assistant",
    "SystemMessage": "system",
    "ToolMessage": "tool",
}
_LANGCHAIN_TYPES: Final = frozenset({"human", "ai", "system", "tool", "AIMessageChunk"})
_REQUEST_TYPES: Final = frozenset(
    {"tool_call", "tool-call", "tool_use", "function_call", "function", "server_tool_call"}
)
_RESULT_TYPES: Final = frozenset(
    {"tool_call_response", "tool-result", "tool_result", "function_call_output", "server_tool_call_response"}
)
_TEXT_TYPES: Final = frozenset({None, "text", "input_text", "output_text", "refusal"})
# Gemini and Bedrock mark a part by its only key.
_REQUEST_KEYS: Final = ("function_call", "functionCall", "toolUse")
_RESULT_KEYS: Final = ("function_response", "functionResponse", "toolResult")
_ENVELOPES: Final = (
    *("messages", "generations", "choices", "candidates", "contents", "message", "new_message"),
    *("inputs", "outputs", "output", "input", "update", "content"),
)
_MAX_DEPTH: Final = 8


class Request:
    def __init__(self, id: str | None, name: str | None, args: dict[str, Any] | None) -> None:
        self.id = id
        self.name = name
        self.args = args


class Result:
    def __init__(self, id: str | None, name: str | None, text: str | None, failed: bool = False) -> None:
        self.id = id
        self.name = name
        self.text = text
        self.failed = failed


class Message:
    def __init__(self, role: str, text: str | None = None, result: Result | None = None) -> None:
        self.role = role
        self.text = text
        self.requests: list[Request] = []
        self.result = result


def read_messages(value: Any) -> list[Message]:
    """Empty when the value holds none."""
    messages: list[Message] = []
    for raw in find_messages(value) if value else ():
        _read_message(raw, messages)
    return messages


def find_messages(value: Any, depth: int = 0) -> list[dict[str, Any]]:
    """The messages within any envelopes, still unread."""
    if depth > _MAX_DEPTH:
        return []
    if type(value) is list:
        if len(value) == 2 and value[0] in ("user", "human", "system", "assistant", "ai"):
            return [{"role": value[0], "content": value[1]}]
        found = []
        for item in value:
            if type(item) is dict and "role" in item:
                found.append(item)
            else:
                found += find_messages(item, depth + 1)
        return found
    if type(value) is not dict:
        return []
    if "role" in value or "toolCallId" in value:
        return [value]
    if "lc" in value and type(fields := value.get("kwargs")) is dict:
        return [fields if "type" in fields or not value.get("id") else {**fields, "type": _last(value["id"])}]
    kind = value.get("type")
    if type(kind) is str and (kind in _LANGCHAIN_TYPES or kind in ("function_call", "function_call_output")):
        return [value["data"] if type(value.get("data")) is dict else value]
    for key in _ENVELOPES:
        if key in value and (found := find_messages(value[key], depth + 1)):
            return found
    return []


def _last(path: Any) -> Any:
    return path[-1] if type(path) is list else None


def _read_message(raw: dict[str, Any], messages: list[Message]) -> None:
    content: Any
    role = raw.get("role") or raw.get("type")
    if (
        role is None
        or role == "function_call"
        or role == "function_call_output"
        or (role == "tool-call" and "toolCallId" in raw)
    ):
        role, content = "assistant", [raw if "type" in raw else {**raw, "type": "tool-call"}]
    else:
        role = _ROLES.get(role, role).lower() if type(role) is str else ""
        content = raw.get("parts") or raw.get("content") or raw.get("contents") or raw.get("blocks")

    message = Message(role)
    before = len(messages)
    if type(content) is str:
        message.text = None if is_mask(content) else content
    elif content:
        message = _read_parts(content if type(content) is list else [content], message, messages)
    if type(calls := raw.get("tool_calls")) is list and calls:
        # LangChain repeats here the calls that a provider put among the parts.
        message.requests = [_request(call) for call in calls if type(call) is dict]
    elif type(call := raw.get("function_call")) is dict:
        message.requests = [_request(call)]

    if role == "tool" and len(messages) == before:
        text = message.text if message.text is not None or type(content) is str or not content else as_text(content)
        call_id = as_name(raw.get("tool_call_id") or raw.get("id"))
        message.result = Result(call_id, as_name(raw.get("name")), text, raw.get("status") == "error")
    if message.text or message.requests or len(messages) == before:
        messages.append(message)


def _read_parts(parts: list[Any], message: Message, messages: list[Message]) -> Message:
    """Each result becomes a message of its own. Returns what follows the last of them."""
    for part in parts:
        if type(part) is not dict:
            part = {"text": part}
        kind = part.get("type")
        if kind is None:
            kind, part = _untyped(part)
        elif type(kind) is not str:
            continue
        if kind in _TEXT_TYPES:
            text = part.get("content") or part.get("text")
            if type(text) is str and not is_mask(text) and not part.get("thought"):
                message.text = f"{message.text}\n{text}" if message.text else text
        elif kind in _REQUEST_TYPES:
            message.requests.append(_request(part))
        elif kind in _RESULT_TYPES:
            if message.text or message.requests:
                messages.append(message)
                message = Message(message.role)
            messages.append(Message("tool", result=_result(part)))
    return message


def _untyped(part: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    for kind, keys in (("tool_call", _REQUEST_KEYS), ("tool_result", _RESULT_KEYS)):
        for key in keys:
            if type(part.get(key)) is dict:
                return kind, part[key]
    return None, part


def _pick(part: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := part.get(key)) is not None:
            return value
    return None


def _request(part: dict[str, Any]) -> Request:
    function = part["function"] if type(part.get("function")) is dict else part
    args = _pick(function, "arguments", "args", "input", "server_tool_call")
    args = {} if args == "" else parsed_arguments(args)
    return Request(
        as_name(_pick(part, "call_id", "id", "toolCallId", "toolUseId")),
        as_name(function.get("name") or function.get("toolName")),
        args if type(args) is dict else None,
    )


def _result(part: dict[str, Any]) -> Result:
    return Result(
        as_name(_pick(part, "call_id", "tool_use_id", "id", "toolCallId", "toolUseId")),
        as_name(part.get("name") or part.get("toolName")),
        result_text(_pick(part, "response", "result", "content", "output", "server_tool_call_response")),
        part.get("is_error") is True or part.get("isError") is True or part.get("status") == "error",
    )


def result_text(value: Any) -> str | None:
    """A list of text blocks is their text, and anything else structured is its JSON."""
    if value is None:
        return None
    if type(value) is list and value and all(_is_text_block(block) for block in value):
        value = "\n".join(block["text"] for block in value)
    text = as_text(value)
    return None if is_mask(text) else text


def _is_text_block(block: Any) -> bool:
    return (
        type(block) is dict
        and type(block.get("text")) is str
        and block.keys() <= {"text", "type", "block_type", "annotations", "_meta", "meta"}
    )
