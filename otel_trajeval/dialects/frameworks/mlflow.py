"""MLflow."""

from typing import Final

from otel_trajeval.dialects.frameworks import dspy
from otel_trajeval.dialects.frameworks.framework import IS_PLUMBING, Framework
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.vocabularies.vocabulary import SPAN_NAME


def _unmark_runners(nodes: list[Node]) -> None:
    """The call that starts the OpenAI Agents SDK is marked AGENT too, and named for its method."""
    for node in nodes:
        if node.role == "agent" and (node.agent or "").startswith(("AgentRunner", "Runner.")):
            node.role, node.agent = "other", None


def _name_smolagents(node: Node) -> None:
    """Spans are named for classes. An agent's name is an attribute, and a tool's is recorded nowhere."""
    if node.role == "agent" and node.span.has("managed_agents"):
        name = node.first_text(("name#",))
        node.agent = name if name not in (None, "null", "None") else node.agent
    elif node.role == "tool" and node.span.name.endswith(".__call__"):
        node.derived[SPAN_NAME] = ""
        node.derived[IS_PLUMBING] = node.span.name == "FinalAnswerTool.__call__"


def _name_dspy(node: Node, parent: Node | None) -> None:
    """The agent is the application's module around the tool loop."""
    if parent is None:
        return
    if node.role == "tool" and node.span.name.startswith("Tool.") and parent.span.name.endswith("forward"):
        name = node.derived[SPAN_NAME] = node.span.name.removeprefix("Tool.")
        node.derived[IS_PLUMBING] = name in dspy.FRAMEWORK.plumbing
    elif node.span.name == "ReAct.forward" and parent.role == "other" and parent.span.name.endswith(".forward"):
        parent.role, parent.agent = "agent", parent.span.name.removesuffix(".forward")


def _correct(nodes: list[Node]) -> None:
    _unmark_runners(nodes)
    by_id = {node.span.span_id: node for node in nodes}
    for node in nodes:
        _name_smolagents(node)
        _name_dspy(node, by_id.get(node.parent_id))


FRAMEWORK: Final = Framework(("mlflow",), correct=_correct)
