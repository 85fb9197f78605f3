"""The OpenAI Agents SDK."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node


def _unmark_workflow(nodes: list[Node]) -> None:
    """The whole workflow is marked AGENT too. Real agents have a name attribute."""
    for node in nodes:
        if node.role == "agent" and node.span.first(node.keys.agent_name) is None:
            node.role, node.agent = "other", None


FRAMEWORK: Final = Framework(
    ("openai_agents",),
    handoff_span="handoff",
    denial=r"Tool execution was not approved\.",
    pauses_inside_tool_span=True,
)
BY_OPENINFERENCE: Final = Framework(
    ("openinference.instrumentation.openai_agents",), traces_models=True, correct=_unmark_workflow
)
