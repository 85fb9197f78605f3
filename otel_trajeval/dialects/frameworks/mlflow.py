"""MLflow."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node


def _unmark_runners(nodes: list[Node]) -> None:
    """The call that starts the OpenAI Agents SDK is marked AGENT too, and named for its method."""
    for node in nodes:
        if node.role == "agent" and (node.agent or "").startswith(("AgentRunner", "Runner.")):
            node.role, node.agent = "other", None


FRAMEWORK: Final = Framework(("mlflow",), correct=_unmark_runners)
