"""Haystack."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework, ancestors_of
from otel_trajeval.dialects.tree import Node
from otel_trajeval.model import Gap


def _name_agents(nodes: list[Node]) -> None:
    """An agent's name is that of the pipeline's component around it."""
    components = {node.span.span_id: node.span for node in nodes if node.span.name == "haystack.component.run"}
    for node in nodes:
        if node.role == "agent":
            component = components.get(node.parent_id)
            is_own = component is not None and (component.text("haystack.component.type") or "").endswith("Agent")
            node.agent = component.text("haystack.component.name") if component and is_own else None


def _mark_agents(nodes: list[Node]) -> None:
    """An agent is a CHAIN, named only where the pipeline's input or output lists its components."""
    agents = [node for node in nodes if node.span.name in ("Agent.run", "Agent.run_async")]
    by_id, calling = {node.span.span_id: node for node in nodes}, ancestors_of(nodes, "model")
    for node in agents:
        pipeline = by_id.get(node.parent_id)
        node.role, node.agent = "agent", _only_chat_component(pipeline) if pipeline and len(agents) == 1 else None
        if node not in calling:  # its generator was imported after the instrumentation started
            node.gap = Gap.MODEL_CALLS


def _only_chat_component(pipeline: Node) -> str | None:
    for key, field in (("output.value#", "last_message"), ("input.value#data", "messages")):
        listed = pipeline.first((key,))
        if type(listed) is dict:
            names = [name for name, fields in listed.items() if type(fields) is dict and field in fields]
            if names:
                return names[0] if len(names) == 1 else None
    return None


FRAMEWORK: Final = Framework((), dialect="Haystack", correct=_name_agents)
BY_OPENINFERENCE: Final = Framework(("openinference.instrumentation.haystack",), correct=_mark_agents)
