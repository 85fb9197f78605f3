"""LiteLLM's `otel` callback, in its SDK and its proxy."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import SCOPE, SPAN_NAME, Kinds, Vocabulary, roles_of

LITELLM: Final = over_genai(Vocabulary("LiteLLM", usage=("metadata.usage_object#",)))
# The provider's own request and reply, each field in a `llm.<provider>.<field>` attribute. See frameworks/litellm.py.
RAW: Final = Vocabulary(
    "LiteLLM",
    model=("model", "modelVersion"),
    response_id=("id",),
    finish_reason=("choices#0.finish_reason", "stop_reason", "stopReason"),
    usage=("usage#", "usageMetadata#"),
    input=("messages#", "contents#", "input#"),
    output=("choices#", "candidates#", "output#", "reply"),
    definitions=("tools#",),
)

_CALLS: Final = roles_of(
    model="""chat completion acompletion text_completion atext_completion responses aresponses anthropic_messages
    generate_content agenerate_content generate_content_stream agenerate_content_stream""",
    other="embedding aembedding",
)
KINDS: Final = (
    Kinds(SPAN_NAME, {"raw_gen_ai_request": "model"}, RAW),
    Kinds("guardrail_name", {}, LITELLM, ((SCOPE, "litellm"),), otherwise="guardrail"),
    Kinds("llm.request.type", _CALLS, LITELLM, ((SCOPE, "litellm"),), defers=True),
    # By default it writes each call's attributes on the application's current span.
    Kinds("llm.request.type", _CALLS, LITELLM, (("hidden_params", "*"),), defers=True),
)
