"""LangSmith's OpenTelemetry export."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, Vocabulary, roles_of

LANGSMITH: Final = over_genai(
    Vocabulary(
        "LangSmith",
        owner=("langsmith.metadata.lc_agent_name",),
        conversation=(
            "langsmith.metadata.thread_id",
            "langsmith.metadata.session_id",
            "langsmith.metadata.conversation_id",
        ),
        # With content off, usage is only in the metadata.
        usage=("langsmith.metadata.usage_metadata",),
        input=("gen_ai.prompt", "input.value"),
        output=("gen_ai.completion", "output.value"),
        arguments=("gen_ai.prompt", "input.value"),
        result=("gen_ai.completion", "output.value"),
        search=("gen_ai.prompt", "input.value"),
        documents=("gen_ai.completion", "output.value"),
    )
)

KINDS: Final = Kinds(
    "langsmith.span.kind",
    roles_of(agent="agent", model="llm", tool="tool", retrieval="retriever", other="chain embedding parser prompt"),
    LANGSMITH,
)
