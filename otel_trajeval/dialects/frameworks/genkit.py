"""Genkit."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework, ancestors_of
from otel_trajeval.dialects.tree import Node


def _unmark_plain_flows(nodes: list[Node]) -> None:
    """Any function can be a flow. Only one that calls a model is an agent."""
    calling = ancestors_of(nodes, "model")
    for node in nodes:
        if node.role == "agent" and node not in calling:
            node.role, node.agent = "other", None


FRAMEWORK: Final = Framework((), dialect="Genkit", correct=_unmark_plain_flows)
