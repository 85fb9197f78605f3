"""Names the agents that their spans do not, by the names that the policy lists."""

import re
from typing import Final

from otel_trajeval.dialects.evidence import EvidenceNames
from otel_trajeval.dialects.tree import Node, Tree
from otel_trajeval.dialects.values import name_key

# What frameworks call an agent that was given no name.
_STOCK_NAMES: Final = frozenset(
    name_key(name)
    for name in (
        *("agent", "Agent workflow", "AgentExecutor", "LangGraph", "react_agent", "Strands Agents"),
        *("ClaudeAgentSDK.query", "ClaudeAgentSDK.Agent", "ToolCallingAgent", "CodeAgent", "FunctionAgent"),
        "ReAct.forward",
    )
)
_METHOD: Final = re.compile(r"\.(?:a?run\w*|a?invoke|a?forward|__call__|agent|workflow|task)$")


def is_nameless(node: Node, names: EvidenceNames) -> bool:
    """A stock name is a name once the policy lists it."""
    key = name_key(node.agent)
    return key is None or (key in _STOCK_NAMES and key not in names.agents)


def _drop_stock_labels(nodes: list[Node], names: EvidenceNames) -> None:
    """A call that repeats the stock name of the agent span around it belongs to whoever that span turns out to be."""
    stock = {node.agent for node in nodes if node.role == "agent" and node.agent and is_nameless(node, names)}
    if not stock:
        return
    around = {node.span.span_id: node.agent for node in nodes if node.role == "agent"}
    for node in sorted(nodes, key=lambda node: (node.start, -node.span.end)):
        if node.role != "agent":
            name = around[node.span.span_id] = around.get(node.parent_id)
            if name in stock and node.agent == name:
                node.agent = None


def name_by_spans(nodes: list[Node], names: EvidenceNames) -> None:
    """A plain span that bears a listed name is that agent, if it is the nearest around a call that names none."""
    _drop_stock_labels(nodes, names)
    for node in nodes:
        if node.role == "agent" and node.span.name.endswith("forward"):  # named for its class, as `OrdersAgent`
            node.agent = names.agents.get(name_key(node.agent), node.agent)
    plain = [node for node in nodes if node.role == "other"] if names.agents else []
    listed = {node: name for node in plain if (name := _listed_name(node.span.name, names))}
    if not listed:
        return
    by_id = {node.span.span_id: node for node in nodes}
    passed: set[Node] = set()
    for node in nodes:
        above = by_id.get(node.parent_id) if node.role in ("model", "tool") and node.agent is None else None
        while above is not None and above not in passed:
            passed.add(above)
            if above in listed:
                above.role, above.agent = "agent", listed[above]
            if above.role == "tool" or (above.role == "agent" and not is_nameless(above, names)):
                break
            above = by_id.get(above.parent_id)


def name_by_services(tree: Tree, names: EvidenceNames) -> None:
    """A service that bears a listed name is the agent, if none of its spans names one."""
    if not names.agents or tree.gaps:  # a lost span may have named another
        return
    nameless = [node for node in tree.nodes if is_nameless(node, names) and _is_outermost(node)]
    if not nameless:
        return
    named = {_service(node) for node in tree.nodes if not is_nameless(node, names)}
    # A tool server works for its caller.
    acting = {_service(node) for node in tree.nodes if node.role != "tool" or node.above is None}
    callers: dict[Node | None, str | None] = {None: None}
    for node in nameless:
        service = _service(node)
        if service in acting and service not in named:
            # A model gateway works for its caller too.
            service = _nearest_listed(node, names, callers) if node.above is None else service
            if service in names.agents and service not in named:
                node.agent, tree.is_named_by_service = names.agents[service], True


def _nearest_listed(node: Node, names: EvidenceNames, known: dict[Node | None, str | None]) -> str | None:
    for each in node.lineage_beyond(known):
        known[each] = service if (service := _service(each)) in names.agents else known[each.parent]
    return known[node]


def _listed_name(title: str, names: EvidenceNames) -> str | None:
    """A traced function's span may have its module before its name, and its method after."""
    bare = _METHOD.sub("", title) if "." in title else title
    return names.agents.get(name_key(bare)) or names.agents.get(name_key(bare.rpartition(".")[2]))


def _is_outermost(node: Node) -> bool:
    above = node.above
    while above is not None and above.role == "model" and node.role == "model":
        above = above.above  # a second span of the same call
    return above is None or (above.span.process != node.span.process and _service(above) != _service(node))


def _service(node: Node) -> str | None:
    return name_key(node.span.resource.text("service.name"))
