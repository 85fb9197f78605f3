"""Mastra's exporter. It follows the GenAI conventions, and keeps the rest under `mastra.<kind>.*`."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, Vocabulary, roles_of

MASTRA: Final = over_genai(
    Vocabulary(
        "Mastra",
        conversation=("gen_ai.conversation.id", "mastra.metadata.threadId"),
        reasoning_tokens=("gen_ai.usage.reasoning_tokens",),
        input=("gen_ai.input.messages", "mastra.agent_run.input", "mastra.workflow_run.input"),
        output=("mastra.reply", "gen_ai.output.messages", "mastra.agent_run.output#text"),
        failed=(("gen_ai.response.finish_reasons", '?"error"?'),),
        error_message=("error.message",),
    )
)

KINDS: Final = Kinds(
    "mastra.span.type",
    roles_of(guardrail="processor_run scorer_run scorer_step", other="mapping model_chunk model_step"),
    MASTRA,
    defers=True,
)
