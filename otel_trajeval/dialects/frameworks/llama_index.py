"""LlamaIndex."""

import re
from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node

_CURRENT_AGENT: Final = re.compile(r"current_agent_name='([^']+)'")


def is_workflow_step(node: Node) -> bool:
    """The LlamaIndex step that stands in for its agent: its output is a repr of one step, and no answer."""
    return node.span.name.endswith(".run_agent_step")


def _nest_steps(nodes: list[Node]) -> None:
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


FRAMEWORK: Final = Framework(("llama_index", "llamaindex"), handoff_tools={"handoff": "to_agent"})
BY_OPENINFERENCE: Final = Framework(("openinference.instrumentation.llama_index",), correct=_nest_steps)
