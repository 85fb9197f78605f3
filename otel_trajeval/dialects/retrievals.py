"""Text that reached a model by no tool: retrieved documents, MCP resources and memories."""

from typing import Any, Final

from otel_trajeval.dialects.calls import Agent, Order, ToolCall
from otel_trajeval.dialects.failures import error_of
from otel_trajeval.dialects.length_limits import LengthLimit
from otel_trajeval.dialects.steps import timed
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import parsed
from otel_trajeval.model import Step
from otel_trajeval.model.content import as_text, is_mask, leaves

_TEXT_KEYS: Final = frozenset({"content", "page_content", "pageContent", "text", "memory", "document", "documents"})


def retrieval_steps(
    nodes: list[Node], agents: list[Agent], tools: dict[Node, ToolCall], limit: LengthLimit
) -> list[tuple[Order, Step]]:
    found = {node: _step(node, limit) for node in nodes if node.role == "retrieval"}
    if not found:
        return []
    agent_at: dict[Node | None, Agent] = {agent.node: agent for agent in agents if agent.node}
    agent_at |= {agent.via.node: agent for agent in agents if agent.via and agent.node is None}
    placed: list[tuple[Order, Step]] = []
    for node in sorted(found, key=lambda node: (node.start, node.span.span_id)):
        step, above = found[node], node.above
        # What a tool retrieves reaches the model as that tool's result.
        if above is not None and above.role == "tool" and not (above in tools and tools[above].is_handoff):
            continue
        if node.parent in found and (found[node.parent].output or not step.output):
            continue  # a retriever that wraps another, or an MCP server's span under its client's
        step.actor = agent_at[above].name if above in agent_at else node.agent
        placed.append(((node.start, above.index if above else -1, 1 + len(placed)), step))
    return placed


def _step(node: Node, limit: LengthLimit) -> Step:
    span, keys = node.span, node.keys
    indexed = [item for prefix in keys.indexed_documents for item in span.with_prefix(prefix).items()]
    texts = [value for key, value in indexed if key.endswith("content")]
    recorded = None if texts else node.first(keys.documents)
    value = parsed(recorded)
    if value is not None:
        texts = [leaf for key, leaf in leaves(value) if key in _TEXT_KEYS and type(leaf) is str] or [value]
    search: Any = node.first_text(keys.search)
    step = Step(
        "retrieval",
        None,
        node.first_text(keys.source) or span.name,
        {"query": search} if search and not is_mask(search) else None,
        "\n\n".join([as_text(text) for text in texts if not is_mask(as_text(text))]) or None,
        error_of(span),
        span_id=span.span_id.hex(),
    )
    if step.output and (span.lost_content or any(limit.cut(text) for text in (recorded, *texts))):
        step.is_cut = True
    return timed(step, span.start, span.end)
