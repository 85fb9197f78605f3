"""Where each emitter keeps each fact, as data. To add one, write its file and list it here."""

from typing import Final

from otel_trajeval.dialects.vocabularies import genai, langsmith, mcp, openinference, openllmetry, vercel_ai

# Emitters mix their own attributes with GenAI ones, so the first that a span has decides.
KINDS: Final = (
    openinference.KINDS,
    langsmith.KINDS,
    openllmetry.KINDS,
    genai.KINDS,
    openllmetry.REQUEST_TYPES,
    vercel_ai.KINDS,
    mcp.KINDS,
)
