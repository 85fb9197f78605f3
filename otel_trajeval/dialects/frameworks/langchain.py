"""LangChain and LangGraph."""

from typing import Any, Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import as_name, parsed
from otel_trajeval.otlp import Span


def langgraph_resume(root: Node) -> list[Any] | None:
    """The reviewer's decisions when LangGraph resumes a run: an empty list when only the application can read them."""
    value = parsed(root.span.first(root.keys.input))
    value = value.get("inputs", value.get("input", value)) if type(value) is dict else None
    if type(value) is not dict or value.get("resume") is None:
        return None
    decisions = value["resume"].get("decisions") if type(value["resume"]) is dict else None
    return [entry.get("type") for entry in decisions if type(entry) is dict] if type(decisions) is list else []


def usage_without_content(span: Span) -> dict[str, Any]:
    """With content off, LangSmith keeps usage only in the metadata."""
    usage = parsed(span.value("langsmith.metadata.usage_metadata"))
    return usage if type(usage) is dict else {}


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
    keys = ("langsmith.metadata.langgraph_checkpoint_ns", "traceloop.association.properties.langgraph_checkpoint_ns")
    for node in nodes:
        if node.agent is None and node.role in ("model", "tool"):
            node.agent = _subgraph(node.span.first(keys))


def _subgraph(namespace: Any) -> str | None:
    """An agent with no name of its own goes by the graph node that it runs as: `orders:<id>|tools:<id>`."""
    path = namespace.split("|") if type(namespace) is str else []
    name = path[-2].partition(":")[0] if len(path) > 1 else None
    return None if name == "tools" else name or None


FRAMEWORK: Final = Framework(("opentelemetry.instrumentation.langchain", "langsmith"), correct=_name_subgraphs)
BY_OPENINFERENCE: Final = Framework(
    ("openinference.instrumentation.langchain", "openinference-instrumentation-langchain"), correct=_find_real_agents
)
