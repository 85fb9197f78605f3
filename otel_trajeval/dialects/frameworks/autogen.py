"""AutoGen. Its runtime makes a trace of each message, linked to the `create` span in which the message was sent."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node, by_start
from otel_trajeval.model import Gap

_SENT: Final = "autogen create "
_STREAMED: Final = "autogen create output_topic"  # what a team streams to its caller starts no agent


def _follow_messages(nodes: list[Node]) -> None:
    sent = {node.span.span_id: node for node in nodes if node.span.name.startswith(_SENT)}
    delivered = {node.parent_id for node in nodes} | {link[16:] for node in nodes for link in node.span.all_links()}
    for span_id, node in sent.items():
        if span_id not in delivered and not node.span.name.startswith(_STREAMED):
            node.gap = Gap.SUB_AGENT

    # A team's agents take turns, so each belongs beside the one before it, unless that one waited for a reply.
    parents: dict[bytes, bytes] = {}  # by trace
    for node in sorted(nodes, key=by_start):
        if node.span.has_links and (sender := sent.get(node.parent_id)):
            if sender.span.end < node.span.end:
                node.parent_id = parents.get(sender.span.trace_id(), node.parent_id)
            parents.setdefault(node.span.trace_id(), node.parent_id)


FRAMEWORK: Final = Framework(("autogen ",), links_every_message=True, correct=_follow_messages)
