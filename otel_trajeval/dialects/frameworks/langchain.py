"""LangChain and LangGraph."""

from typing import Any, Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import as_name, parsed

_NAMESPACES: Final = (
    "langsmith.metadata.langgraph_checkpoint_ns",
    "traceloop.association.properties.langgraph_checkpoint_ns",
    "langfuse.observation.metadata.langgraph_checkpoint_ns#",
    "metadata#langgraph_checkpoint_ns",
)
_IN_A_CHAIN: Final = ("langfuse.observation.metadata.langgraph_node", "langfuse.observation.metadata.tags")

STRUCTURED_RESULT: Final = "Returning structured response"
_ANSWER_RESULTS: Final = (STRUCTURED_RESULT, "Error: Failed to parse structured output for tool ")
_DENIAL: Final = r"User rejected the tool call for `[^`]+` with (?:id|reason:) .*"


def langgraph_resume(root: Node) -> list[Any] | None:
    """The reviewer's decisions when LangGraph resumes a run: an empty list when only the application can read them."""
    value = parsed(root.first(root.keys.input))
    value = value.get("inputs", value.get("input", value)) if type(value) is dict else None
    if type(value) is not dict or value.get("resume") is None:
        return None
    decisions = value["resume"].get("decisions") if type(value["resume"]) is dict else None
    return [entry.get("type") for entry in decisions if type(entry) is dict] if type(decisions) is list else []


def is_in_graph(node: Node | None) -> bool:
    return node is not None and node.first(_NAMESPACES) is not None


def continues_graph(root: Node) -> bool:
    """A graph goes on from its checkpoint when it is given a resume, or no input at all."""
    return root.first(root.keys.input) == "null" or langgraph_resume(root) is not None


def _find_real_agents(nodes: list[Node]) -> None:
    """Any span with "agent" in its name is marked AGENT. The real agent is in the metadata."""
    own = {node.span.span_id for node in nodes}
    for node in nodes:
        if node.role == "agent":
            if node.span.has("tool.name"):
                node.role, node.agent = "tool", None
            elif node.parent_id in own or node.span.name == "AgentExecutor":
                node.role, node.agent = "other", None
        if node.role in ("model", "tool") and type(metadata := parsed(node.span.value("metadata"))) is dict:
            node.agent = as_name(metadata.get("lc_agent_name")) or _subgraph(metadata.get("langgraph_checkpoint_ns"))


def _name_subgraphs(nodes: list[Node]) -> None:
    for node in nodes:
        if node.agent is None and node.role in ("model", "tool"):
            node.agent = _subgraph(node.first(_NAMESPACES))


def _unmark_steps(nodes: list[Node]) -> None:
    """Langfuse too marks any step with "agent" in its name. The real agent is found by the name that its calls give."""
    for node in nodes:
        if node.role == "agent" and (node.span.has_any(_IN_A_CHAIN) or node.span.name == "AgentExecutor"):
            node.role, node.agent = "other", None
    _name_subgraphs(nodes)


def _subgraph(namespace: Any) -> str | None:
    """An agent with no name of its own goes by the graph node that it runs as: `orders:<id>|tools:<id>`."""
    path = namespace.split("|") if type(namespace) is str else []
    name = path[-2].partition(":")[0] if len(path) > 1 else None
    return None if name == "tools" else name or None


FRAMEWORK: Final = Framework(
    ("opentelemetry.instrumentation.langchain", "langsmith", "mlflow"),
    answer_results=_ANSWER_RESULTS,
    denial=_DENIAL,
    correct=_name_subgraphs,
)
BY_LANGFUSE: Final = Framework(
    (), dialect="Langfuse", answer_results=_ANSWER_RESULTS, denial=_DENIAL, correct=_unmark_steps
)
BY_OPENINFERENCE: Final = Framework(
    ("openinference.instrumentation.langchain", "openinference-instrumentation-langchain"),
    answer_results=_ANSWER_RESULTS,
    denial=_DENIAL,
    correct=_find_real_agents,
)
