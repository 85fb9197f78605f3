"""Where each emitter keeps each fact, as data. To add one, write its file and list it here."""

from typing import Final

from otel_trajeval.dialects.vocabularies import (
    claude_code,
    dspy,
    genai,
    genkit,
    haystack,
    langfuse,
    langsmith,
    litellm,
    logfire,
    mastra,
    mcp,
    mlflow,
    openinference,
    openlit,
    openllmetry,
    spring_ai,
    vercel_ai,
)

# Emitters mix their own attributes with GenAI ones, so the first that a span has decides.
KINDS: Final = (
    dspy.KINDS,
    haystack.BY_OPENINFERENCE,
    openinference.KINDS,
    langsmith.KINDS,
    openllmetry.OF_MCP,
    openllmetry.KINDS,
    claude_code.KINDS,
    *litellm.KINDS,
    *logfire.KINDS,
    mastra.KINDS,
    *mlflow.KINDS,
    *openlit.KINDS,
    *spring_ai.KINDS,
    openllmetry.OPERATIONS,
    genai.KINDS,
    openllmetry.REQUEST_TYPES,
    vercel_ai.KINDS,
    mcp.KINDS,
    langfuse.KINDS,
    *genkit.KINDS,
    *haystack.KINDS,
    genai.EARLY_TOOLS,
)
