"""OpenLIT."""

from bisect import bisect_left, bisect_right
from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework, ancestors_of
from otel_trajeval.dialects.tree import Node

_MODEL_NODES: Final = ("model", "agent")  # as LangChain's ready-made agents name them


def _find_graph_agents(nodes: list[Node]) -> None:
    """Every node of a graph is marked as an agent, and the graph of a ready-made agent as a workflow."""
    asking = {node.parent_id for node in nodes if node.role == "agent" and node.agent in _MODEL_NODES}
    calling = ancestors_of(nodes, "model") | ancestors_of(nodes, "tool")
    for node in nodes:
        if node.role == "agent" and node.span.scope.endswith("langgraph"):
            if node.agent in (*_MODEL_NODES, "tools") or node not in calling:
                node.role, node.agent = "other", None
        elif node.span.span_id in asking and node.role == "other":
            name = node.span.text("gen_ai.workflow.name")
            if name and name not in ("LangGraph", "graph"):
                node.role, node.agent = "agent", name
    # It loses the model spans of an outermost agent that runs asynchronously, so their nodes stand in for them.
    starts = sorted(node.span.start for node in nodes if node.role == "model")
    for node in nodes:
        is_empty = bisect_left(starts, node.span.start) == bisect_right(starts, node.span.end)
        if node.span.name == "invoke_agent model" and is_empty:
            node.role, node.agent = "model", None


def _find_handoffs(nodes: list[Node]) -> None:
    """The OpenAI Agents SDK's turns and handoffs are marked as agents too."""
    for node in nodes:
        if node.role == "agent" and node.span.has("gen_ai.agent.source"):
            node.derived.update({"gen_ai.tool.name": "handoff", "gen_ai.transfer.target.name": node.agent})
            node.role, node.agent = "tool", None
        elif node.role == "agent" and node.agent is None:
            node.role = "other"


def _correct(nodes: list[Node]) -> None:
    _find_graph_agents(nodes)
    _find_handoffs([node for node in nodes if node.span.scope.endswith("openai_agents")])


FRAMEWORK: Final = Framework((), dialect="OpenLIT", correct=_correct)
