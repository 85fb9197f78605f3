"""The OpenTelemetry GenAI conventions, old and new, with the keys that their native emitters add."""

from typing import Any, Final

from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, Vocabulary, roles_of

GENAI: Final = Vocabulary(
    "OpenTelemetry GenAI",
    agent_name=("gen_ai.agent.name",),
    owner=("gen_ai.agent.name",),
    conversation=("gen_ai.conversation.id", "session.id"),
    model=("gen_ai.request.model", "gen_ai.response.model"),
    response_id=("gen_ai.response.id",),
    finish_reason=(
        "gen_ai.response.finish_reasons",
        "gen_ai.response.finish_reason",
        "gen_ai.completion.0.finish_reason",
    ),
    input_tokens=("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    output_tokens=("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    cached_tokens=(
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.usage.input_tokens.cached",
    ),
    cache_write_tokens=(
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "gen_ai.usage.details.cache_write_tokens",
    ),
    reasoning_tokens=(
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.details.reasoning_tokens",
    ),
    input=("gen_ai.input.messages", "gcp.vertex.agent.llm_request", "gen_ai.prompt", "pydantic_ai.all_messages"),
    output=("gen_ai.output.messages", "gcp.vertex.agent.llm_response", "gen_ai.completion", "final_result"),
    transcript=("pydantic_ai.all_messages",),
    agent_input_tokens=("gen_ai.aggregated_usage.input_tokens",),
    agent_output_tokens=("gen_ai.aggregated_usage.output_tokens",),
    indexed_input=("gen_ai.prompt.",),
    indexed_output=("gen_ai.completion.",),
    definitions=("gen_ai.tool.definitions",),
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
    schema=("gen_ai.tool.json_schema", "tool.parameters"),
    handoff_target=("gen_ai.transfer.target.name", "gen_ai.handoff.to_agent"),
    source=("gen_ai.data_source.id", "gen_ai.memory.store.id", "mcp.resource.uri"),
    search=("gen_ai.retrieval.query.text", "gen_ai.memory.query.text"),
    documents=("gen_ai.retrieval.documents", "gen_ai.memory.records"),
)

GENAI_ROLES: Final = roles_of(
    agent="invoke_agent",
    model="chat generate_content text_completion chat.completions chat.streaming_completions responses",
    tool="execute_tool handoff agent_handoff transfer",
    retrieval="retrieval retrieve vector_db_retrieve search_memory resources/read",
    guardrail="apply_guardrail execute_guardrail run_guardrail guardrail evaluate evaluation",
    other="create_agent embeddings invoke_workflow invoke_runner plan execute_event_loop_cycle agent_step",
)
KINDS: Final = Kinds("gen_ai.operation.name", GENAI_ROLES, GENAI)
# Early spans have no operation name.
EARLY_TOOLS: Final = Kinds("gen_ai.tool.name", {}, GENAI, otherwise="tool")


def over_genai(own: Vocabulary) -> Vocabulary:
    """Every other vocabulary is found mixed with GenAI attributes."""
    fields: list[Any] = [
        tuple(dict.fromkeys(mine + base)) if type(mine) is tuple and type(base) is tuple else mine
        for mine, base in zip(own, GENAI, strict=True)
    ]
    return Vocabulary(*fields)
