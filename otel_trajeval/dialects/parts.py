"""The kinds of part that a chat message may hold. A kind that is not here is reported as unread."""

from typing import Any, Final, NamedTuple


class BuiltIn(NamedTuple):
    """A tool of OpenAI's Responses API that has a kind of item to itself."""

    name: str | None  # None when the item names it
    arguments: tuple[str, ...]
    result: tuple[str, ...] | None = None  # None when another item has it


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


TEXTS: Final = _names("text input_text output_text refusal")
TEXT_BLOCK_KEYS: Final = _names("text type block_type annotations citations cache_control _meta meta")
REQUESTS: Final = _names(
    "tool_call tool-call tool_use function_call function custom_tool_call server_tool_call server_tool_use mcp_tool_use"
)
_RESULT_ITEMS: Final = _names(
    """function_call_output custom_tool_call_output computer_call_output local_shell_call_output shell_call_output
    apply_patch_call_output tool_search_output program_output"""
)
# Anthropic's own tools answer in `<tool>_tool_result`.
RESULTS: Final = _RESULT_ITEMS | _names("tool_call_response tool-result tool_result server_tool_call_response")
BUILT_IN: Final = {
    "mcp_call": BuiltIn(None, ("arguments",), ("output",)),
    "web_search_call": BuiltIn("web_search", ("action",), ("results",)),
    "file_search_call": BuiltIn("file_search", ("queries",), ("results",)),
    "code_interpreter_call": BuiltIn("code_interpreter", ("code",), ("outputs",)),
    "image_generation_call": BuiltIn("image_generation", ("revised_prompt",), ()),
    "computer_call": BuiltIn("computer", ("action", "actions")),
    "local_shell_call": BuiltIn("local_shell", ("action",)),
    "shell_call": BuiltIn("shell", ("action",)),
    "apply_patch_call": BuiltIn("apply_patch", ("operation",)),
    "tool_search_call": BuiltIn("tool_search", ("arguments",)),
    "program": BuiltIn("program", ("code",)),
}
# What the Responses API lists beside its messages, and that bears on calls.
ITEMS: Final = (
    frozenset(BUILT_IN)
    | _RESULT_ITEMS
    | _names("function_call custom_tool_call mcp_approval_request mcp_approval_response")
)
# Media, reasoning, sources and bookkeeping: none is a call or a result.
HARMLESS: Final = _names(
    """image image_url image-url image_file input_image output_image audio audio-url input_audio output_audio
    video video-url video_url file input_file document document-url text-plain blob binary uri data media
    container_upload reasoning reasoning_text reasoning_content text_reasoning summary_text thinking
    redacted_thinking redacted-reasoning search_result source source-url source-document citation
    compaction compaction_trigger mcp_list_tools mcp_tool_listing additional_tools tool_addition tool_removal
    tool_reference fallback cache cache_point step-start usage"""
)
# Keys of Gemini's and Bedrock's parts, in lower case with no underscores.
_HARMLESS_KEYS: Final = _names(
    """inlinedata filedata thought thoughtsignature mediaresolution mediaprocessing audiotranscription
    image document video audio cachepoint reasoningcontent searchresult tooladdition toolremoval
    media reasoning reasoningtext extra"""
)


def by_key(part: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """Gemini and Bedrock mark a part by the key that holds it. Returns its kind, and it as other APIs spell it."""
    filled = {str(key).replace("_", "").lower(): value for key, value in part.items() if value is not None}
    for key, value in filled.items():
        if type(value) is dict and (found := _held_under(key, value)):
            return found
    if "toolname" in filled and "arguments" in filled:  # Haystack's, from a repr
        return "tool_call", {**part, "name": filled["toolname"]}
    if "origin" in filled and (found := _held_under("toolcallresult", part)):
        return found
    if "text" in filled or "content" in filled:
        return "text", part
    if type(kind := filled.get("blocktype")) is str:  # LlamaIndex
        if kind == "tool_call":
            part = {"id": part.get("tool_call_id"), "name": part.get("tool_name"), "args": part.get("tool_kwargs")}
        return kind, part
    is_harmless = all(key in _HARMLESS_KEYS or key.endswith("metadata") for key in filled)
    return "media" if is_harmless else None, part


def _held_under(key: str, value: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
    if key == "tooluse":
        return "tool_call", value
    if key == "toolcallresult" and type(call := value.get("origin")) is dict:  # Haystack
        asked = {"id": call.get("id"), "name": call.get("tool_name")}
        return "tool_result", {**value, **asked, "is_error": value.get("error")}
    if key in ("functioncall", "toolrequest"):  # Gemini and Genkit leave out an empty `args`
        return "tool_call", {"input": {}, **value}
    if key in ("functionresponse", "toolresult"):
        return "tool_result", value
    if key in ("toolcall", "toolresponse"):
        kind = value.get("tool_type") or value.get("toolType")
        name = value.get("tool_name") or value.get("toolName") or (kind.lower() if type(kind) is str else None)
        return "tool_call" if key == "toolcall" else "tool_result", {"name": name, **value}
    if key == "executablecode":
        return "tool_call", {"id": value.get("id"), "name": "code_execution", "args": {"code": value.get("code")}}
    if key == "codeexecutionresult":
        return "tool_result", {**value, "name": "code_execution", "is_error": value.get("outcome") != "OUTCOME_OK"}
    if key == "guardcontent":
        return ("text", value["text"]) if type(value.get("text")) is dict else ("media", value)
    if key == "citationscontent" and type(blocks := value.get("content")) is list:
        return "text", {"text": "".join([str(block.get("text", "")) for block in blocks if type(block) is dict])}
    return None
