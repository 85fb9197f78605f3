"""Gives each span its role, and the agent name that it carries."""

import re
from typing import Final

from otel_trajeval.dialects.frameworks import correct_nodes
from otel_trajeval.dialects.frameworks.scopes import restore_scopes
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.vocabularies import KINDS
from otel_trajeval.dialects.vocabularies.genai import GENAI, GENAI_ROLES
from otel_trajeval.dialects.vocabularies.openllmetry import OPENLLMETRY
from otel_trajeval.dialects.vocabularies.vocabulary import Role, Vocabulary
from otel_trajeval.otlp import Span

_AROUND_NAME: Final = re.compile(
    r"^invoke_agent\b\s*|^agent_run \[|\]$|\.(?:a?run\w*|a?invoke|agent|_execute_core|kickoff\w*)$"
)


def read_nodes(spans: list[Span]) -> list[Node]:
    restore_scopes(spans)
    nodes = []
    for span in spans:
        role, keys = classify(span)
        node = Node(span, role, keys, span.parent_id, span.start)
        if role == "agent":
            node.agent = span.first_text(keys.agent_name) or _name_in_title(node)
        elif role != "other":
            node.agent = span.first_text(keys.owner)
        nodes.append(node)
    correct_nodes(nodes)
    _find_unmarked_agents(nodes)
    return nodes


def classify(span: Span) -> tuple[Role, Vocabulary]:
    for key, roles, vocabulary in KINDS:
        kind = span.text(key)
        if kind is None and not span.has(key):
            continue
        role = roles.get(kind or "", "other")
        if vocabulary is GENAI and span.has("traceloop.workflow.name"):
            return role, OPENLLMETRY
        if role == "other" and vocabulary is OPENLLMETRY:
            role = GENAI_ROLES.get(span.text("gen_ai.operation.name") or "", "other")
        return role, vocabulary
    # Early GenAI spans have no operation name.
    if span.has("gen_ai.tool.name"):
        return "tool", GENAI
    if span.has("gen_ai.request.model") and "embed" not in f"{span.name}{span.first(GENAI.model)}".lower():
        return "model", GENAI
    # The conventions begin a span's name with its operation, and no limit drops a name.
    if span.lost_content:
        return GENAI_ROLES.get(span.name.partition(" ")[0], "other"), GENAI
    return "other", GENAI


def _name_in_title(node: Node) -> str | None:
    name = _AROUND_NAME.sub("", node.span.name).strip()
    # An agent with no name has its span named for its model, or for the library call.
    return None if name.startswith("ai.") or name == node.span.first_text(node.keys.model) else name or None


def _find_unmarked_agents(nodes: list[Node]) -> None:
    """Where only model and tool spans name their agent, the plain span that bears the name is the agent's own."""
    owners = {node.agent for node in nodes if node.role != "agent"}
    titles = {title: name for name in owners if name for title in (name, f"execute_task {name}", f"{name}.workflow")}
    if titles:
        for node in nodes:
            if node.role == "other" and node.span.name in titles and not _is_workflow(node.span):
                node.role, node.agent = "agent", titles[node.span.name]


def _is_workflow(span: Span) -> bool:
    return span.text("gen_ai.operation.name") in ("invoke_workflow", "create_agent")
