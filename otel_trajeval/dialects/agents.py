"""Decides which agent made each model and tool call."""

from bisect import bisect_right
from typing import Final

from otel_trajeval.dialects.agent_names import is_nameless
from otel_trajeval.dialects.calls import Agent, ModelCall, ToolCall, by_order
from otel_trajeval.dialects.evidence import EvidenceNames
from otel_trajeval.dialects.handoffs import names_agent
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import as_name, name_key

_TARGET_KEYS: Final = ("subagent_type", "agent_name", "agent_type")
_MAX_CONCURRENT: Final = 64  # how far back an agent's caller is sought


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


def assign_agents(
    nodes: list[Node], models: list[ModelCall], tools: dict[Node, ToolCall], names: EvidenceNames
) -> list[Agent]:
    """Sets each call's agent, and returns every spell of work."""
    agents: list[Agent] = []
    model_at = {call.nodes[0]: call for call in models}
    with_hidden_agent = _tools_that_hide_an_agent(models, tools)
    frames: dict[Node | None, _Frame] = {None: _Frame(None)}
    for node in nodes:
        frame = frames[node] = frames[node.above]
        if node.role == "agent":
            frames[node] = _enter_agent(node, frame, agents, names)
        elif model := model_at.get(node):
            label = next((twin.agent for twin in model.nodes if twin.agent), None)
            is_own = not node.in_guardrail or (frame.agent is not None and frame.agent.in_guardrail)
            model.agent = _owner(node, label, frame, agents) if is_own else None
            model.is_aside = node.in_guardrail or (frame.call is not None and model.agent is frame.agent)
        elif call := tools.get(node):
            call.agent = _owner(node, node.agent, frame, agents)
            frames[node] = _Frame(call.agent, call, call.is_handoff or node in with_hidden_agent, call.target)
    # Only an agent with a sibling can be one that runs beside its caller.
    if tools and len({agent.parent for agent in agents}) < len(agents):
        _nest_under_callers(agents, list(tools.values()))
    return agents


def _nest_under_callers(agents: list[Agent], calls: list[ToolCall]) -> None:
    """Some instrumentations put a sub-agent's span beside its caller's, though it runs within the caller's tool."""
    calls.sort(key=by_order)
    starts = [call.order[0] for call in calls]
    taken = {agent.via for agent in agents}
    for agent in agents:
        if agent.via or agent.node is None or agent.in_guardrail:
            continue
        start, begun = agent.node.start, bisect_right(starts, agent.node.start)
        around = [
            call
            for call in calls[max(begun - _MAX_CONCURRENT, 0) : begun]
            if call.end >= agent.end
            and call not in taken
            and call.agent is not None
            and call.agent is not agent
            and call.agent.parent is agent.parent
        ]
        # Agents that run side by side can overlap by chance, so the call must name it or last little longer.
        call = next((call for call in around if names_agent(call, agent.key)), None)
        call = call or next((one for one in around if agent.end - start > 0.9 * (one.end - one.start)), None)
        if call is not None:
            agent.parent, agent.via = call.agent, call
            taken.add(call)


def _tools_that_hide_an_agent(models: list[ModelCall], tools: dict[Node, ToolCall]) -> set[Node | None]:
    """A tool may call a model, or other tools. One that does both is running an agent."""
    around_tools = {node.above for node in tools if node.above in tools}
    return {call.nodes[-1].above for call in models} & around_tools if around_tools else set()


def _enter_agent(node: Node, frame: _Frame, agents: list[Agent], names: EvidenceNames) -> _Frame:
    if is_nameless(node, names):
        if frame.agent and frame.agent.name and frame.call is None and not frame.hides_agent:
            return frame  # a framework's own span, inside the one that the application named
        node.agent = (_asked_for(frame.call) if frame.call else None) or node.agent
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


def _asked_for(call: ToolCall) -> str | None:
    """One tool may start any of several sub-agents, by an argument."""
    args = call.args or {}
    return call.target or next((name for key in _TARGET_KEYS if (name := as_name(args.get(key)))), None)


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
    agent.in_guardrail = at.in_guardrail
    frame.started[key] = agent
    agents.append(agent)
    return agent
