"""What particular frameworks do that no general rule covers. Each rule is keyed on the instrumentation scope."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Final

from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import as_name, name_key, parsed
from otel_trajeval.otlp import Span

# Tool names that a framework keeps for delegation, each with the argument that names the target.
_RESERVED_HANDOFFS: Final = {
    "transfertoagent": (("gcp.vertex.agent", "google_adk"), "agent_name"),
    "handoff": (("llama_index", "llamaindex"), "to_agent"),
    "handofftoagent": (("strands",), "agent_name"),
    "delegateworktocoworker": (("crewai",), "coworker"),
    "askquestiontocoworker": (("crewai",), "coworker"),
    "delegatetasktomember": (("agno",), "member_id"),
    "transfertasktomember": (("agno",), "member_id"),
}
_PLUMBING: Final = frozenset({"final_answer", "set_model_response", "(merged tools)", "adk_request_confirmation"})
_CURRENT_AGENT: Final = re.compile(r"current_agent_name='([^']+)'")


def reserved_handoff(span: Span, tool: str | None, args: dict[str, Any] | None) -> tuple[bool, str | None]:
    """Whether the framework itself says that this tool span is a handoff, and to whom."""
    if "openai_agents" in span.scope and span.name.startswith("handoff") and not span.has("tool.name"):
        return True, span.name.partition("handoff to ")[2] or None
    scopes, argument = _RESERVED_HANDOFFS.get(name_key(tool) or "", ((), ""))
    if scopes and any(scope in span.scope for scope in scopes):
        return True, as_name((args or {}).get(argument))
    return False, None


def is_plumbing(scope: str, tool: str | None) -> bool:
    """Calls by which a framework collects an answer or keeps its books."""
    return tool in _PLUMBING or (scope == "pydantic-ai" and (tool or "").startswith("final_result"))


def hides_content_as_empty(span: Span) -> bool:
    """LangSmith and older ADK write `{}` for whatever they may not record."""
    return span.has("langsmith.span.kind") or span.has("gcp.vertex.agent.tool_call_args")


def pauses_inside_tool_span(span: Span) -> bool:
    """The OpenAI Agents SDK opens a tool's span before it asks for approval, and marks the pause nowhere."""
    return "openai_agents" in span.scope


def is_workflow_step(node: Node) -> bool:
    """The LlamaIndex step that stands in for its agent: its output is a repr of one step, and no answer."""
    return node.span.name.endswith(".run_agent_step")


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


def apply_quirks(nodes: list[Node]) -> None:
    for scope in {node.span.scope for node in nodes}:
        for rule in _rules_for(scope[:200]):
            rule([node for node in nodes if node.span.scope == scope])


def _openinference_langchain(nodes: list[Node]) -> None:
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


def _langgraph_subgraphs(nodes: list[Node]) -> None:
    keys = ("langsmith.metadata.langgraph_checkpoint_ns", "traceloop.association.properties.langgraph_checkpoint_ns")
    for node in nodes:
        if node.agent is None and node.role in ("model", "tool"):
            node.agent = _subgraph(node.span.first(keys))


def _subgraph(namespace: Any) -> str | None:
    """An agent with no name of its own goes by the graph node that it runs as: `orders:<id>|tools:<id>`."""
    path = namespace.split("|") if type(namespace) is str else []
    name = path[-2].partition(":")[0] if len(path) > 1 else None
    return None if name == "tools" else name or None


def _openai_agents_workflow(nodes: list[Node]) -> None:
    """The whole workflow is marked AGENT too. Real agents have a name attribute."""
    for node in nodes:
        if node.role == "agent" and node.span.first(node.keys.agent_name) is None:
            node.role, node.agent = "other", None


def _llama_index_workflow(nodes: list[Node]) -> None:
    """Workflow steps are flat siblings, and only a repr in the step that calls the model names the agent."""
    current: dict[bytes, Node] = {}
    for node in sorted(nodes, key=lambda node: (node.start, node.span.span_id)):
        name = node.span.name
        if node.role == "model" and "._prepare_" in name:
            node.role = "other"  # builds the request, and sends nothing
        elif name.endswith((".run_agent_step", ".call_tool")):
            agent = current.get(node.parent_id)
            # The last match, since the messages before it are anybody's text.
            named = _CURRENT_AGENT.findall(node.span.text("input.value") or "") if name.endswith("step") else ()
            if named and (agent is None or agent.agent != named[-1]):
                node.role, node.agent = "agent", named[-1]
                current[node.parent_id] = node
            elif agent is not None:
                node.parent_id = agent.span.span_id


_Rule = Callable[[list[Node]], None]
_RULES: Final[tuple[tuple[str, _Rule], ...]] = (
    ("openinference.instrumentation.langchain", _openinference_langchain),
    ("openinference-instrumentation-langchain", _openinference_langchain),
    ("opentelemetry.instrumentation.langchain", _langgraph_subgraphs),
    ("langsmith", _langgraph_subgraphs),
    ("openinference.instrumentation.llama_index", _llama_index_workflow),
    ("openinference.instrumentation.openai_agents", _openai_agents_workflow),
)


@lru_cache(256)
def _rules_for(scope: str) -> list[_Rule]:
    return [rule for marker, rule in _RULES if marker in scope]
