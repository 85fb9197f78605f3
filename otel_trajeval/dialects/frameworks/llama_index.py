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
    latest: dict[bytes, Node] = {}  # by workflow: the step that stands in for the agent at work
    in_turn: set[bytes] = set()  # workflows whose present turn has shown its agent
    for node in sorted(nodes, key=lambda node: (node.start, node.span.span_id)):
        name, workflow = node.span.name, node.parent_id
        if node.role == "model" and "._prepare_" in name:
            node.role = "other"  # builds the request, and sends nothing
        elif name.endswith((".setup_agent", ".aggregate_tool_results")):
            in_turn.discard(workflow)
        elif name.endswith(".run_agent_step"):
            # The last match, since the messages before it are anybody's text. In a cut repr there is none.
            named = _CURRENT_AGENT.findall(node.span.text("input.value") or "")
            if not named:
                latest.pop(workflow, None)
            elif workflow in latest and latest[workflow].agent == named[-1]:
                node.parent_id = latest[workflow].span.span_id
            else:
                node.role, node.agent = "agent", named[-1]
                latest[workflow] = node
            in_turn.add(workflow)
        elif name.endswith(".call_tool") and workflow in in_turn and workflow in latest:
            node.parent_id = latest[workflow].span.span_id


FRAMEWORK: Final = Framework(("llama_index", "llamaindex"), handoff_tools={"handoff": "to_agent"})
BY_OPENINFERENCE: Final = Framework(("openinference.instrumentation.llama_index",), correct=_nest_steps)
