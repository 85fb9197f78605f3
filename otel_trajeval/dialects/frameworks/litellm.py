"""LiteLLM."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import decoded
from otel_trajeval.dialects.vocabularies.genai import GENAI
from otel_trajeval.dialects.vocabularies.litellm import RAW
from otel_trajeval.dialects.vocabularies.vocabulary import Vocabulary
from otel_trajeval.model import Gap


def _find_real_calls(nodes: list[Node]) -> None:
    """By default each call overwrites the attributes of the application's current span, which is no model call."""
    raws = [node for node in nodes if node.keys is RAW]
    for node in raws:
        fields = {key.rpartition(".")[2]: value for key, value in node.span.with_prefix("llm.").items()}
        node.derived.update(fields)
        if "content" in fields:  # Anthropic's reply is itself the message
            node.derived["reply"] = {"role": "assistant", "content": decoded(fields["content"])}
    holders = {node.parent_id for node in raws}
    for node in nodes:
        if node.role != "model" or node.keys is RAW or node.span.name == "litellm_request":
            continue
        if node.span.span_id in holders:
            node.agent = node.span.text("gen_ai.agent.name")
            node.role, node.keys = "agent" if node.agent else "other", _OVERWRITTEN
        elif node.span.scope != "litellm":  # with no raw spans, only the last call is left
            node.gap = Gap.MODEL_CALLS


_OVERWRITTEN: Final = Vocabulary("LiteLLM", conversation=GENAI.conversation)

FRAMEWORK: Final = Framework((), dialect="LiteLLM", correct=_find_real_calls)
