"""The Vercel AI SDK's own attributes."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, Vocabulary, roles_of

VERCEL_AI: Final = over_genai(
    Vocabulary(
        "Vercel AI",
        agent_name=("ai.telemetry.functionId",),
        model=("ai.model.id",),
        finish_reason=("ai.response.finishReason",),
        input_tokens=("gen_ai.usage.input_tokens", "ai.usage.inputTokens", "ai.usage.promptTokens"),
        output_tokens=("gen_ai.usage.output_tokens", "ai.usage.outputTokens", "ai.usage.completionTokens"),
        cached_tokens=("ai.usage.inputTokenDetails.cacheReadTokens", "ai.usage.cachedInputTokens"),
        cache_write_tokens=("ai.usage.inputTokenDetails.cacheWriteTokens",),
        reasoning_tokens=("ai.usage.outputTokenDetails.reasoningTokens", "ai.usage.reasoningTokens"),
        input=("ai.prompt.messages", "ai.prompt"),
        output=("ai.response.toolCalls", "ai.response.text", "ai.response.object"),
        definitions=("ai.prompt.tools",),
        tool_name=("ai.toolCall.name",),
        call_id=("ai.toolCall.id",),
        arguments=("ai.toolCall.args", "ai.toolCall.input"),
        result=("ai.toolCall.result", "ai.toolCall.output"),
    )
)

_CALLS: Final = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")
KINDS: Final = Kinds(
    "ai.operationId",
    roles_of(
        agent=" ".join(_CALLS),
        model=" ".join(f"{call}.{way}" for call in _CALLS for way in ("doGenerate", "doStream")),
        tool="ai.toolCall",
    ),
    VERCEL_AI,
    otherwise="other",
)
