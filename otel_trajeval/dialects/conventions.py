"""Where each convention keeps each fact. To add a convention, add an entry to `CONVENTIONS`."""

from typing import Final, Literal, NamedTuple

Role = Literal["agent", "model", "tool", "other"]
Keys = tuple[str, ...]


class Convention(NamedTuple):
    """Keys are tried in order."""

    agent_name: Keys = ()  # on an agent's own span
    owner: Keys = ()  # on a model or tool span: the agent that it belongs to
    conversation: Keys = ()
    model: Keys = ()
    response_id: Keys = ()
    finish_reason: Keys = ()
    input_tokens: Keys = ()
    output_tokens: Keys = ()
    input: Keys = ()
    output: Keys = ()
    indexed_input: Keys = ()  # prefixes of `<prefix>N.…` attributes
    indexed_output: Keys = ()
    tool_name: Keys = ()
    call_id: Keys = ()
    arguments: Keys = ()
    result: Keys = ()
    handoff_target: Keys = ()


GENAI: Final = Convention(
    agent_name=("gen_ai.agent.name",),
    owner=("gen_ai.agent.name",),
    conversation=("gen_ai.conversation.id", "session.id"),
    model=("gen_ai.request.model", "gen_ai.response.model"),
    response_id=("gen_ai.response.id",),
    finish_reason=("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason"),
    input_tokens=("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    output_tokens=("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    input=("gen_ai.input.messages", "gcp.vertex.agent.llm_request", "gen_ai.prompt", "pydantic_ai.all_messages"),
    output=("gen_ai.output.messages", "gcp.vertex.agent.llm_response", "gen_ai.completion", "final_result"),
    indexed_input=("gen_ai.prompt.",),
    indexed_output=("gen_ai.completion.",),
    tool_name=("gen_ai.tool.name",),
    call_id=("gen_ai.tool.call.id",),
    arguments=(
        "gen_ai.tool.call.arguments",
        "gcp.vertex.agent.tool_call_args",
        "tool_arguments",
        "gen_ai.tool.arguments",
        "gen_ai.tool.input",
    ),
    result=(
        "gen_ai.tool.call.result",
        "gcp.vertex.agent.tool_response",
        "tool_response",
        "gen_ai.tool.result",
        "gen_ai.tool.output",
    ),
    handoff_target=("gen_ai.transfer.target.name", "gen_ai.handoff.to_agent"),
)


def _over_genai(own: Convention) -> Convention:
    """Every other convention is found mixed with GenAI attributes."""
    return Convention(*(mine + base for mine, base in zip(own, GENAI, strict=True)))


OPENINFERENCE: Final = _over_genai(
    Convention(
        agent_name=("agent.name", "gen_ai.agent.name", "graph.node.name", "graph.node.id"),
        model=("llm.model_name",),
        finish_reason=("llm.finish_reason",),
        input_tokens=("llm.token_count.prompt",),
        output_tokens=("llm.token_count.completion",),
        input=("input.value",),
        output=("output.value",),
        indexed_input=("llm.input_messages.",),
        indexed_output=("llm.output_messages.",),
        tool_name=("tool.name", "tool_call.function.name"),
        call_id=("tool.id", "tool_call.id"),
        arguments=("input.value", "tool_call.function.arguments"),
        result=("output.value",),
    )
)

OPENLLMETRY: Final = _over_genai(
    Convention(
        agent_name=("gen_ai.agent.name", "traceloop.entity.name"),
        owner=("traceloop.association.properties.lc_agent_name",),
        conversation=("traceloop.association.properties.thread_id", "traceloop.association.properties.session_id"),
        input=("traceloop.entity.input",),
        output=("traceloop.entity.output",),
        tool_name=("gen_ai.tool.name", "traceloop.entity.name"),
        call_id=("gen_ai.tool.call.id", "traceloop.association.properties.lc_tool_call_id"),
        arguments=("gen_ai.tool.call.arguments", "traceloop.entity.input"),
        result=("gen_ai.tool.call.result", "traceloop.entity.output"),
    )
)

LANGSMITH: Final = _over_genai(
    Convention(
        owner=("langsmith.metadata.lc_agent_name",),
        conversation=(
            "langsmith.metadata.thread_id",
            "langsmith.metadata.session_id",
            "langsmith.metadata.conversation_id",
        ),
        input=("gen_ai.prompt", "input.value"),
        output=("gen_ai.completion", "output.value"),
        arguments=("gen_ai.prompt", "input.value"),
        result=("gen_ai.completion", "output.value"),
    )
)

VERCEL_AI: Final = _over_genai(
    Convention(
        agent_name=("ai.telemetry.functionId",),
        model=("ai.model.id",),
        finish_reason=("ai.response.finishReason",),
        input_tokens=("gen_ai.usage.input_tokens", "ai.usage.inputTokens", "ai.usage.promptTokens"),
        output_tokens=("gen_ai.usage.output_tokens", "ai.usage.outputTokens", "ai.usage.completionTokens"),
        input=("ai.prompt.messages", "ai.prompt"),
        output=("ai.response.toolCalls", "ai.response.text", "ai.response.object"),
        tool_name=("ai.toolCall.name",),
        call_id=("ai.toolCall.id",),
        arguments=("ai.toolCall.args", "ai.toolCall.input"),
        result=("ai.toolCall.result", "ai.toolCall.output"),
    )
)


def _roles(agent: str = "", model: str = "", tool: str = "") -> dict[str, Role]:
    names: dict[Role, str] = {"agent": agent, "model": model, "tool": tool}
    return {
        spelling: role
        for role, values in names.items()
        for value in values.split()
        for spelling in (value, value.upper())
    }


GENAI_ROLES: Final = _roles(
    agent="invoke_agent",
    model="chat generate_content text_completion chat.completions chat.streaming_completions responses",
    tool="execute_tool handoff agent_handoff transfer",
)
_VERCEL_CALLS: Final = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")

# The attribute that gives a span's kind, the convention that it signals, and what its values mean.
CONVENTIONS: Final[tuple[tuple[str, Convention, dict[str, Role]], ...]] = (
    ("openinference.span.kind", OPENINFERENCE, _roles(agent="agent", model="llm", tool="tool")),
    ("langsmith.span.kind", LANGSMITH, _roles(agent="agent", model="llm", tool="tool")),
    ("traceloop.span.kind", OPENLLMETRY, _roles(agent="agent", tool="tool handoff")),
    ("gen_ai.operation.name", GENAI, GENAI_ROLES),
    ("llm.request.type", OPENLLMETRY, _roles(model="chat completion")),
    (
        "ai.operationId",
        VERCEL_AI,
        _roles(
            agent=" ".join(_VERCEL_CALLS),
            model=" ".join(f"{call}.{way}" for call in _VERCEL_CALLS for way in ("doGenerate", "doStream")),
            tool="ai.toolCall",
        ),
    ),
    ("mcp.method.name", GENAI, _roles(tool="tools/call")),
)
