"""Chat messages, in the shapes of the GenAI conventions and of each model API and framework that gets recorded."""

from typing import Any, Final

from otel_trajeval.dialects import parts as known
from otel_trajeval.dialects.values import as_name, parsed, parsed_arguments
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
_SPEAKERS: Final = frozenset({"user", "assistant", "system", "tool"})
_ENVELOPES: Final = (
    *("messages", "generations", "choices", "candidates", "contents", "message", "new_message"),
    *("inputs", "outputs", "output", "input", "update", "content"),
)
_MAX_DEPTH: Final = 8


class Request:
    def __init__(self, id: str | None, name: str | None, args: dict[str, Any] | None, garbled: bool = False) -> None:
        self.id = id
        self.name = name
        self.args = args
        self.garbled = garbled  # its arguments were recorded, and are no JSON object


class Approval:
    """A provider's question whether it may make a call, or the answer. Neither shows that the call was made."""

    def __init__(self, request: Request, granted: bool | None) -> None:
        self.request = request
        self.granted = granted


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
        self.approval: Approval | None = None
        self.unread: tuple[str, ...] = ()  # what each part was that could not be read; any may have been a call


def read_messages(value: Any) -> list[Message]:
    """Empty when the value holds none."""
    messages: list[Message] = []
    for raw in find_messages(value) if value else ():
        read_message(raw, messages)
    return messages


def last_of(messages: list[Message], role: str) -> int:
    """The place of the last one in that role, or -1."""
    place = len(messages) - 1
    while place >= 0 and messages[place].role != role:
        place -= 1
    return place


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
    if type(kind) is str and (kind in _LANGCHAIN_TYPES or _is_item(kind, value)):
        return [value["data"] if type(value.get("data")) is dict else value]
    for key in _ENVELOPES:
        if key in value and (found := find_messages(value[key], depth + 1)):
            return found
    return []


def _last(path: Any) -> Any:
    return path[-1] if type(path) is list else None


def _is_item(kind: str, value: dict[str, Any]) -> bool:
    """OpenAI's Responses API lists calls and results beside the messages, and often adds a new kind."""
    return kind in known.ITEMS or (kind.endswith(("_call", "_call_output")) and "status" in value and "id" in value)


def read_message(raw: dict[str, Any], messages: list[Message]) -> None:
    """Adds it to `messages`, as several if it holds results."""
    content: Any
    role = raw.get("role") or raw.get("type")
    if role is None and "parts" in raw:
        role = "user"  # Gemini's default
    if role is None or (role == "tool-call" and "toolCallId" in raw):
        role, content = "assistant", [raw if "type" in raw else {**raw, "type": "tool-call"}]
    elif type(role) is str and not raw.get("role") and role not in _ROLES and role not in _SPEAKERS:
        role, content = "assistant", [raw]
    else:
        role = _ROLES.get(role, role).lower() if type(role) is str else ""
        content = raw.get("parts") or raw.get("content") or raw.get("contents") or raw.get("blocks")

    if role == "tool" and type(content) is dict and _is_definition(content) and "tool_call_id" not in raw:
        return  # Langfuse lists the tools that a model was offered among its messages

    message = Message(role)
    before = len(messages)
    if type(content) is str:
        message.text = None if is_mask(content) else content
    elif content:
        message = _read_parts(content if type(content) is list else [content], message, messages)
    elif type(refusal := raw.get("refusal")) is str:
        message.text = refusal
    if calls := raw.get("tool_calls") or raw.get("toolCalls"):
        _read_calls(parsed(calls), message)
    elif call := raw.get("function_call"):
        _read_calls([parsed(call)], message)

    if role == "tool" and len(messages) == before:
        text = message.text if message.text is not None or type(content) is str or not content else as_text(content)
        text = "" if text is None and raw.get("content") == "" else text
        call_id = as_name(raw.get("tool_call_id") or raw.get("toolCallId") or raw.get("id"))
        failed = raw.get("status") == "error" or raw.get("is_error") is True
        message.result = Result(call_id, as_name(raw.get("name") or raw.get("tool_name")), text, failed)
        message.unread = ()  # a tool may return anything
    if _holds_anything(message) or len(messages) == before:
        messages.append(message)


def _is_definition(content: dict[str, Any]) -> bool:
    return content.get("type") == "function" or ("name" in content and "input_schema" in content)


def _holds_anything(message: Message) -> bool:
    return bool(message.text or message.requests or message.unread or message.approval)


def _read_calls(calls: Any, message: Message) -> None:
    listed = calls if type(calls) is list else [calls]
    requests = [_request(call) for call in listed if type(call) is dict]
    if len(requests) < len(listed):
        message.unread += ("a tool call that is not an object",)
    if requests and message.requests:
        # LangChain repeats here the calls that a provider put among the parts.
        names = {request.name for request in requests}
        message.requests = [request for request in message.requests if request.name and request.name not in names]
    message.requests += requests


def _read_parts(parts: list[Any], message: Message, messages: list[Message]) -> Message:
    """Each result becomes a message of its own. Returns what follows the last of them."""
    for part in parts:
        if type(part) is not dict:
            part = {"text": part}
        kind = part.get("type")
        if kind is None:
            kind, part = known.by_key(part)
        result = None
        if type(kind) is not str:
            message.unread += (f"a part with the keys {', '.join(map(str, part))[:80]}",)
        elif kind in known.TEXTS:
            text = part.get("content") or part.get("refusal") or part.get("text")
            if type(text) is not str:
                message.unread += ("a text part that holds no text",) if text else ()
            elif not is_mask(text) and not part.get("thought"):
                message.text = f"{message.text}\n{text}" if message.text else text
        elif kind in known.REQUESTS:
            message.requests.append(_request(part))
        elif kind in known.RESULTS or kind.endswith("_tool_result"):
            result = _result(part)
        elif kind in known.BUILT_IN:
            result = _read_built_in(known.BUILT_IN[kind], part, message)
        elif kind == "mcp_approval_request":
            message.approval = Approval(_request(part), None)
        elif kind == "mcp_approval_response":
            asked = Request(as_name(part.get("approval_request_id")), None, None)
            message.approval = Approval(asked, part.get("approve") is True)
        elif kind not in known.HARMLESS:
            message.unread += (f"a part of type {kind[:80]!r}",)
        if result is not None:
            if _holds_anything(message):
                messages.append(message)
                message = Message(message.role)
            messages.append(Message("tool", result=result))
    return message


def _read_built_in(tool: known.BuiltIn, item: dict[str, Any], message: Message) -> Result | None:
    """Returns the result, if the provider ran the tool and the same item says how that ended."""
    key = next((key for key in tool.arguments if item.get(key) is not None), "")
    args = item.get(key)
    if type(args) is dict:  # SDKs write every unset field as null
        args = {name: value for name, value in args.items() if value is not None}
    elif key and key != "arguments":
        args = {key: args}
    request = _request({**item, "name": tool.name or item.get("name"), "arguments": args})
    message.requests.append(request)
    status, error = item.get("status"), item.get("error")
    if tool.result is None or not (error or status in (None, "completed", "failed")):
        return None
    text = result_text(error or _pick(item, *tool.result))
    return Result(request.id, request.name, text, bool(error) or status == "failed")


def _pick(part: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := part.get(key)) is not None:
            return value
    return None


def _request(part: dict[str, Any]) -> Request:
    function = part["function"] if type(part.get("function")) is dict else part
    if type(part.get("custom")) is dict or part.get("type") == "custom_tool_call":
        # OpenAI's custom tools take one text.
        function = part["custom"] if type(part.get("custom")) is dict else part
        function = {"name": function.get("name"), "arguments": {"input": function.get("input")}}
    recorded = _pick(function, "arguments", "args", "input", "server_tool_call")
    args = {} if recorded == "" else parsed_arguments(recorded)
    return Request(
        as_name(_pick(part, "call_id", "id", "toolCallId", "toolUseId", "ref")),
        as_name(function.get("name") or function.get("toolName") or function.get("tool_name")),
        args if type(args) is dict else None,
        args is not None and type(args) is not dict,
    )


def _result(part: dict[str, Any]) -> Result:
    value = _pick(part, "response", "result", "content", "output", "server_tool_call_response", "tools")
    failed = part.get("is_error") is True or part.get("isError") is True or part.get("status") in ("error", "failed")
    if "tool_use_id" in part and type(value) is dict:
        failed = failed or str(value.get("type")).endswith("_tool_result_error")
    elif "toolUseId" in part and type(value) is list and len(value) == 1 and type(value[0]) is dict:
        value = value[0].get("json", value)
    return Result(
        as_name(_pick(part, "call_id", "tool_use_id", "tool_call_id", "id", "toolCallId", "toolUseId", "ref")),
        as_name(part.get("name") or part.get("toolName") or part.get("tool_name")),
        result_text(value),
        failed,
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
    return type(block) is dict and type(block.get("text")) is str and block.keys() <= known.TEXT_BLOCK_KEYS
