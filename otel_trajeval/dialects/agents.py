"""Decides which agent made each model and tool call."""

from otel_trajeval.dialects.calls import Agent, ModelCall, ToolCall
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import name_key


class _Frame:
    """What a span's descendants run inside."""

    def __init__(
        self,
        agent: Agent | None,
        call: ToolCall | None = None,
        hides_agent: bool = False,
        hidden_name: str | None = None,
        hidden_node: Node | None = None,
    ) -> None:
        self.agent = agent
        self.call = call
        # Set when the work here is that of an agent with no named span, so `agent` must not get the blame.
        self.hides_agent = hides_agent
        self.hidden_name = hidden_name
        self.hidden_node = hidden_node
        self.started: dict[str | None, Agent] = {}


def assign_agents(nodes: list[Node], models: list[ModelCall], tools: dict[Node, ToolCall]) -> list[Agent]:
    """Sets each call's agent, and returns every spell of work."""
    agents: list[Agent] = []
    model_at = {call.nodes[0]: call for call in models}
    with_hidden_agent = _tools_that_hide_an_agent(models, tools)
    frames: dict[Node | None, _Frame] = {None: _Frame(None)}
    for node in nodes:
        frame = frames[node] = frames[node.above]
        if node.role == "agent":
            frames[node] = _enter_agent(node, frame, agents)
        elif model := model_at.get(node):
            label = next((twin.agent for twin in model.nodes if twin.agent), None)
            model.agent = _owner(node, label, frame, agents)
            model.inside_tool = frame.call is not None and model.agent is frame.agent
        elif call := tools.get(node):
            call.agent = _owner(node, node.agent, frame, agents)
            frames[node] = _Frame(call.agent, call, call.is_handoff or node in with_hidden_agent, call.target)
    return agents


def _tools_that_hide_an_agent(models: list[ModelCall], tools: dict[Node, ToolCall]) -> set[Node | None]:
    """A tool may call a model, or other tools. One that does both is running an agent."""
    return {call.nodes[-1].above for call in models} & {node.above for node in tools}


def _enter_agent(node: Node, frame: _Frame, agents: list[Agent]) -> _Frame:
    if node.agent is None:
        return _Frame(frame.agent, frame.call, hides_agent=True, hidden_node=node)
    key = name_key(node.agent)
    agent = frame.agent if frame.call is None and frame.agent and frame.agent.key == key else None
    twin = frame.started.get(key)
    if agent is None and twin and not twin.worked and node.span.start < twin.end:
        agent = twin  # a second record of one spell, beside an empty first
    if agent is None:
        return _Frame(_start(node, node.agent, frame, agents, own_node=node))
    agent.name, agent.end = node.agent, max(agent.end, node.span.end)
    return _Frame(agent)


def _owner(node: Node, label: str | None, frame: _Frame, agents: list[Agent]) -> Agent | None:
    agent = frame.agent
    key = name_key(label)
    if label and (agent is None or key != agent.key):
        if not _is_inherited(key, frame):
            agent = frame.started.get(key) or _start(node, label, frame, agents)
    elif frame.hides_agent and (label is None or frame.call is not None):
        name = frame.hidden_name
        agent = frame.started.get(name_key(name)) or _start(node, name, frame, agents, frame.hidden_node)
    if agent is not None:
        agent.worked = True
        if agent.end < node.span.end:
            agent.end = node.span.end
    return agent


def _is_inherited(label: str | None, frame: _Frame) -> bool:
    """A label that travels in the context can name an outer agent. A nearer agent's own span knows better."""
    agent = frame.agent if frame.agent and frame.agent.node else None
    while agent is not None and agent.key != label:
        agent = agent.parent
    return agent is not None


def _start(at: Node, name: str | None, frame: _Frame, agents: list[Agent], own_node: Node | None = None) -> Agent:
    first = own_node or at
    key = name_key(name)
    agent = Agent(name, key, (first.start, first.index, -1), first.span.end, own_node, frame.agent, frame.call)
    frame.started[key] = agent
    agents.append(agent)
    return agent
