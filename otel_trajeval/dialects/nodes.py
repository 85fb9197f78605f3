"""Gives each span its role, and the agent name that it carries."""

import re
from typing import Final

from otel_trajeval.dialects.classifier import Classifier
from otel_trajeval.dialects.content import output_messages
from otel_trajeval.dialects.frameworks.scopes import restore_scopes
from otel_trajeval.dialects.quirks import correct_nodes
from otel_trajeval.dialects.tree import Node
from otel_trajeval.otlp import Span

_AROUND_NAME: Final = re.compile(
    r"^invoke_agent\b\s*|^agent_run \[|\]$|\.(?:a?run\w*|a?invoke|agent|_execute_core|kickoff\w*)$"
)


def read_nodes(spans: list[Span], classifier: Classifier) -> list[Node]:
    restore_scopes(spans)
    nodes = [classifier.node(span) for span in spans]
    for node in nodes:
        if node.role == "agent":
            node.agent = node.first_text(node.keys.agent_name) or _name_in_title(node)
        elif node.role != "other":
            node.agent = node.first_text(node.keys.owner)
    correct_nodes(nodes)
    for node in nodes:
        if node.keys.failed and node.meets(node.keys.failed):
            node.span.fail(node.first_text(node.keys.error_message) or "")
    _find_unmarked_agents(nodes)
    _find_unmarked_tools(nodes)
    return nodes


def _name_in_title(node: Node) -> str | None:
    name = _AROUND_NAME.sub("", node.span.name).strip()
    # An agent with no name has its span named for its model, or for the library call.
    return None if name.startswith("ai.") or name == node.first_text(node.keys.model) else name or None


def _find_unmarked_agents(nodes: list[Node]) -> None:
    """Where only model and tool spans name their agent, the plain span that bears the name is the agent's own."""
    plain = [node for node in nodes if node.role == "other"]
    if not plain:
        return
    owners = {node.agent for node in nodes if node.role != "agent" and node.agent}
    for node in plain if owners else []:
        title = node.span.name
        for name in (title, title.removeprefix("execute_task "), title.removesuffix(".workflow")):
            if name in owners and not _is_workflow(node.span):
                node.role, node.agent = "agent", name
                break


def _find_unmarked_tools(nodes: list[Node]) -> None:
    """Where no span is marked as a tool's, a traced function is the tool that a model beside it asked for by name."""
    plain = [node for node in nodes if node.role == "other" and not node.is_placed and node.parent_id]
    if not plain or any(node.role == "tool" for node in nodes):
        return
    beside = {node.parent_id for node in plain}
    asked: dict[tuple[bytes, str | None], int] = {}
    for node in nodes:
        if node.role == "model" and node.parent_id in beside:
            for request in [request for message in output_messages(node) for request in message.requests]:
                key = (node.parent_id, request.name)
                asked[key] = min(node.start, asked.get(key, node.start))
    for node in plain:
        name = node.span.name.rpartition(".")[2]  # a function's name may follow its module's
        if asked.get((node.parent_id, name), node.start) < node.start:
            node.role, node.derived["gen_ai.tool.name"] = "tool", name


def _is_workflow(span: Span) -> bool:
    return span.text("gen_ai.operation.name") in ("invoke_workflow", "create_agent")
