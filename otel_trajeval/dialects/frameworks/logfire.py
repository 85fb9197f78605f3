"""Logfire."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.vocabularies.logfire import STREAMED_REPLY


def _join_streamed_replies(nodes: list[Node]) -> None:
    """A streamed call is a span that ends with the headers, then a log beside it with both request and reply."""
    unanswered: dict[bytes, list[Node]] = {}
    for node in sorted(nodes, key=lambda node: (node.start, node.span.span_id)):
        if node.span.name == STREAMED_REPLY:
            if requests := unanswered.get(node.parent_id):
                node.parent_id = requests.pop().span.span_id
        elif node.role == "model" and not node.span.has_error_status and node.first(node.keys.output) is None:
            unanswered.setdefault(node.parent_id, []).append(node)


FRAMEWORK: Final = Framework(("logfire.openai", "logfire.anthropic"), correct=_join_streamed_replies)
