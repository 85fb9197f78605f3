"""LiteLLM."""

from typing import Any, Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.messages import find_messages, read_messages
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import as_name, decoded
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
        if not fields.keys().isdisjoint(("data", "embeddings", "embedding", "results")):
            node.role = "other"  # embeddings, images or a ranking
        elif "content" in fields:  # Anthropic's reply is itself the message
            node.derived["reply"] = {"role": "assistant", "content": decoded(fields["content"])}
    last_in = {node.parent_id: node for node in sorted(raws, key=lambda node: (node.start, node.span.span_id))}
    for node in nodes:
        if node.role != "model" or node.keys is RAW or node.span.name == "litellm_request":
            continue
        if last := last_in.get(node.span.span_id):
            if node.span.has("error.type"):
                _add_results(last, decoded(node.span.value("gen_ai.input.messages")))
            node.agent = node.span.text("gen_ai.agent.name")
            node.role, node.keys = "agent" if node.agent else "other", _OVERWRITTEN
        elif node.span.scope != "litellm":  # with no raw spans, only the last call is left
            node.gap = Gap.MODEL_CALLS


def _add_results(last: Node, shown: Any) -> None:
    """A call that fails has no raw span, so only the overwritten span has the results that it was shown."""
    reply = last.first(RAW.output)
    asked = {request.id for message in read_messages(reply) for request in message.requests if request.id}
    results = [message for message in find_messages(shown) if as_name(message.get("tool_call_id")) in asked]
    if results:
        last.derived[RAW.output[0]] = [reply, *results]


_OVERWRITTEN: Final = Vocabulary("LiteLLM", conversation=GENAI.conversation)

FRAMEWORK: Final = Framework((), dialect="LiteLLM", correct=_find_real_calls)
