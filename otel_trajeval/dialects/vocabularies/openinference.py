"""OpenInference, by Arize."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, Vocabulary, roles_of

OPENINFERENCE: Final = over_genai(
    Vocabulary(
        "OpenInference",
        agent_name=("agent.name", "gen_ai.agent.name", "graph.node.name", "graph.node.id"),
        model=("llm.model_name",),
        finish_reason=("llm.finish_reason",),
        input_tokens=("llm.token_count.prompt",),
        output_tokens=("llm.token_count.completion",),
        cached_tokens=("llm.token_count.prompt_details.cache_read", "llm.token_count.prompt_details.cache_input"),
        cache_write_tokens=("llm.token_count.prompt_details.cache_write",),
        reasoning_tokens=("llm.token_count.completion_details.reasoning",),
        input=("input.value",),
        output=("output.value",),
        indexed_input=("llm.input_messages.",),
        indexed_output=("llm.output_messages.",),
        tool_name=("tool.name", "tool_call.function.name"),
        call_id=("tool.id", "tool_call.id"),
        arguments=("input.value", "tool_call.function.arguments"),
        result=("output.value",),
        search=("input.value",),
        documents=("output.value",),
        indexed_documents=("retrieval.documents.",),
    )
)

KINDS: Final = Kinds(
    "openinference.span.kind",
    roles_of(
        agent="agent",
        model="llm",
        tool="tool",
        retrieval="retriever",
        guardrail="guardrail evaluator",
        other="chain embedding prompt reranker",
    ),
    OPENINFERENCE,
)
