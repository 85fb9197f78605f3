"""Logfire's own instrumentations. A span's name is the template of its message."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import SCOPE, Kinds, Role, Vocabulary

LOGFIRE: Final = over_genai(
    Vocabulary(
        "Logfire",
        model=("gen_ai.request.model", "request_data#model"),
        usage=("response_data#usage",),
        input=("gen_ai.input.messages", "request_data"),
        output=("gen_ai.output.messages", "response_data", "return"),
        definitions=("gen_ai.tool.definitions", "request_data#tools"),
        result=("gen_ai.tool.call.result", "return"),
    )
)
OPENAI_AGENTS: Final = over_genai(
    Vocabulary(
        "Logfire",
        agent_name=("name",),
        usage=("usage", "response#usage"),
        input=("gen_ai.input.messages", "raw_input", "input"),
        output=("gen_ai.output.messages", "response#output", "output"),
        definitions=("tools", "response#tools"),
        tool_name=("name",),
        arguments=("input",),
        result=("output",),
        handoff_target=("to_agent",),
    )
)

_OF_AGENTS: Final[dict[str, Role]] = {
    "Agent run: {name!r}": "agent",
    "Chat completion with {gen_ai.request.model!r}": "model",
    "Responses API": "model",
    "Responses API with {gen_ai.request.model!r}": "model",
    "Function: {name}": "tool",
    "Handoff: {from_agent} → {to_agent}": "tool",
    "Guardrail {name!r} {triggered=}": "guardrail",
}
STREAMED_REPLY: Final = "streaming response from {request_data[model]!r} took {duration:.2f}s"
_OF_CLIENTS: Final[dict[str, Role]] = {
    "Chat Completion with {request_data[model]!r}": "model",
    "Completion with {request_data[model]!r}": "model",
    "Message with {request_data[model]!r}": "model",
    "Responses API with {gen_ai.request.model!r}": "model",
    "Responses API with {request_data[model]!r}": "model",
    STREAMED_REPLY: "model",
}
KINDS: Final = (
    Kinds("logfire.msg_template", _OF_AGENTS, OPENAI_AGENTS, ((SCOPE, "logfire.openai_agents"),), otherwise="other"),
    Kinds("logfire.msg_template", _OF_CLIENTS, LOGFIRE, defers=True),
)
