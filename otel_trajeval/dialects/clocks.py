"""Corrects the times of spans from other hosts, where the tree or the messages show that they cannot be right."""

from otel_trajeval.dialects.calls import ModelCall, ToolCall
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import name_key


class _Island:
    """A span whose parent is in another process, with its descendants in its own."""

    def __init__(self, top: Node, outer: "_Island | None") -> None:
        self.top = top
        self.outer = outer
        self.shift = 0  # nanoseconds


def align_clocks(nodes: list[Node], models: list[ModelCall], tools: list[ToolCall]) -> bool:
    """Moves spans by the least that makes their times possible. True if any moved, and they must be read again."""
    process = nodes[0].span.process
    if all(node.span.process == process for node in nodes):
        return False
    island_of = _islands(nodes)
    windows = {island_of[node]: (node, asker, reader) for node, asker, reader in _remote_calls(models, tools)}
    for island in dict.fromkeys(island_of.values()):  # outer ones first
        island.shift = _to_fit_parent(island)
        if island in windows:
            node, asker, reader = windows[island]
            theirs = island_of[asker].shift
            start, end = node.span.start + island.shift, node.span.end + island.shift
            # The model asked before the tool started, and the next model call read its result.
            if start <= asker.span.start + theirs:
                island.shift += asker.span.end + theirs - start
            elif reader is not None and start >= reader.span.start + theirs:
                island.shift += max(reader.span.start + theirs - end, asker.span.end + theirs - start)
    for node, island in island_of.items():
        if node.span.start:
            node.span.start += island.shift
            node.span.end += island.shift
    return any(island.shift for island in island_of.values())


def _islands(nodes: list[Node]) -> dict[Node, _Island]:
    island_of: dict[Node, _Island] = {}
    for node in nodes:
        for each in node.lineage_beyond(island_of):
            outer = None if each.parent is None else island_of[each.parent]
            is_local = outer is not None and outer.top.span.process == each.span.process
            island_of[each] = outer if outer is not None and is_local else _Island(each, outer)
    return island_of


def _to_fit_parent(island: _Island) -> int:
    top, outer = island.top, island.outer
    if outer is None or top.parent is None or not (top.span.start and top.parent.span.start):
        return 0
    start, end = top.parent.span.start + outer.shift, top.parent.span.end + outer.shift
    if top.span.start < start:
        return start - top.span.start
    # A queued task may start long after its parent. One that would fit inside it was more likely waited for.
    fits = top.span.end - top.span.start <= end - start
    return end - top.span.end if top.span.end > end and fits and not top.span.is_consumer else 0


def _remote_calls(models: list[ModelCall], tools: list[ToolCall]) -> list[tuple[Node, Node, Node | None]]:
    """Each tool span whose request was made in another process: with that model's span, and with its successor's."""
    askers: dict[tuple[str | None, str | None], list[Node]] = {}
    successors: dict[Node, Node] = {}
    latest: dict[tuple[Node | None, bytes], Node] = {}
    has_ids = all(call.call_id for call in tools)
    for model in models:
        node = model.nodes[-1]
        if before := latest.get((node.above, node.span.process)):
            successors[before] = node
        latest[node.above, node.span.process] = node
        for request in (request for message in model.output for request in message.requests):
            askers.setdefault((name_key(request.name), request.id if has_ids else None), []).append(node)
    spans: dict[tuple[str | None, str | None], list[Node]] = {}
    for call in sorted(tools, key=lambda call: call.start):
        if call.node:
            spans.setdefault((name_key(call.name), call.call_id if has_ids else None), []).append(call.node)
    # With as many spans as requests, they pair in order: each host's clock orders its own.
    return [
        (node, asker, successors.get(asker))
        for key, found in spans.items()
        if len(found) == len(askers.get(key, ()))
        for node, asker in zip(found, askers[key], strict=True)
        if node.span.process != asker.span.process
    ]
