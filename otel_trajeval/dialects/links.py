"""Finds what ties a trace to others: span links, and the call ids that a tool loop replays to its model."""

import re
from bisect import bisect_right
from itertools import takewhile
from typing import Final

from xxhash import xxh3_64_intdigest, xxh3_128_digest

from otel_trajeval.dialects.calls import ModelCall
from otel_trajeval.dialects.messages import Message
from otel_trajeval.dialects.model_calls import input_of, read_model_calls
from otel_trajeval.dialects.quirks import frameworks_of
from otel_trajeval.dialects.tree import Node, Tree
from otel_trajeval.model.ties import ANY_TIME, Ties
from otel_trajeval.otlp import Span

# Random ids have a long run of characters that is neither a word nor a counter, unlike `call_0` or `get_order:1`.
_LONG_RUN: Final = re.compile(r"[A-Za-z0-9]{8,}")
_MIN_DISTINCT: Final = 5


def follow_links(trace_id: bytes, spans: list[Span]) -> None:
    """In each trace that was joined to this one, the span that links to its caller becomes the caller's child."""
    linked = [span for span in spans if span.has_links and span.trace_id() != trace_id]
    if linked:
        by_id = {span.span_id: span for span in spans}
        for span in linked:
            links = span.links()
            if len(links) == 1 and (target := by_id.get(links[0][16:])) and _key(target) == links[0]:
                span.parent_id = target.span_id


def is_part_of_a_loop(nodes: list[Node], models: list[ModelCall], is_resumed: bool) -> bool:
    """Whether a hand-written tool loop with no span around it may have made more traces than this one."""
    return _are_lone_calls(nodes) and (is_resumed or any(reply.requests for model in models for reply in model.output))


def _are_lone_calls(nodes: list[Node]) -> bool:
    """Whether these agent, model and tool spans are only model calls with nothing around them."""
    return all(node.role == "model" and (node.above is not None or not node.parent_id) for node in nodes)


def find_ties(nodes: list[Node], tree: Tree, caller: bytes | None) -> Ties:
    """`nodes` are all of the trace's, linked as `tree`. `caller` is a span that is known to be absent."""
    ties = Ties(min([node.start for node in nodes], default=0), {node.span.span_id for node in nodes})
    ties.has_work = bool(tree.nodes)
    ties.is_whole = all(
        node.parent or not node.parent_id or node.span.has_remote_parent or node.span.is_unflagged_server
        for node in nodes
    )
    _find_link(ties, [node.span for node in nodes if node.span.has_links], caller)
    _find_offers(ties, nodes, tree)
    if tree.nodes and _are_lone_calls(tree.nodes):
        _find_requests(ties, read_model_calls(tree.nodes))
    return ties


def _key(span: Span) -> bytes:
    return span.trace_id() + span.span_id


def _find_link(ties: Ties, linked: list[Span], caller: bytes | None) -> None:
    """Links to several spans are those of a batch, which belongs to none of its senders."""
    outward = {link: span for span in linked for link in span.links() if link[16:] not in (span.parent_id, caller)}
    if len(outward) == 1:
        [(ties.needs, span)] = outward.items()
        ties.is_part = span.is_producer or span.is_consumer


def _find_offers(ties: Ties, nodes: list[Node], tree: Tree) -> None:
    """Work that a tool starts belongs to the run, and so does a message that an agent sends."""
    tools: dict[Node | None, Node] = {}  # the nearest one, at or above each
    for node in tree.nodes:
        if tool := (node if node.role == "tool" else tools.get(node.above)):
            tools[node] = tool
    loop = _ToolLoop(tree)
    for node in nodes:
        span = node.span
        if span.is_producer:
            is_in_work = node.above is not None or node.role != "other" or loop.runs_tool_at(node.start)
            if is_in_work or any(framework.links_every_message for framework in frameworks_of(span.scope)):
                ties.offers[_key(span)] = ANY_TIME
            else:
                ties.relays.add(_key(span))
        elif tool := tools.get(node) or tools.get(node.above):
            ties.offers[_key(span)] = tool.span.end


class _ToolLoop:
    """Where tools have no spans, one is running from a model's request until the next model call."""

    def __init__(self, tree: Tree) -> None:
        has_only_models = all(node.role == "model" for node in tree.nodes)
        self._models = read_model_calls(tree.nodes) if has_only_models else []
        self._starts = [model.order[0] for model in self._models]

    def runs_tool_at(self, time: int) -> bool:
        begun = bisect_right(self._starts, time)
        return 0 < begun < len(self._models) and any(message.requests for message in self._models[begun - 1].output)


def _find_requests(ties: Ties, models: list[ModelCall]) -> None:
    for model in models:
        service = model.nodes[-1].span.resource.text("service.name")
        shown = input_of(model)
        turn = [*takewhile(lambda message: message.role != "user" or message.result is not None, reversed(shown))]
        said = shown[-len(turn) - 1].text if len(turn) < len(shown) else None
        query = xxh3_64_intdigest(said.encode(errors="replace")) if said else None
        if key := _request_key(service, [request.id for message in model.output for request in message.requests]):
            ties.requests[key] = query
        results = [message.result for message in takewhile(lambda message: message.result is not None, turn)]
        if not results:
            continue
        key = _request_key(service, [result.id for result in results if result])
        if model is not models[0]:
            ties.note_answer(key, model.error is not None)
        elif key or _has_earlier_round(turn[len(results) :]):
            ties.needs, ties.is_part, ties.query, ties.is_attempt = key, True, query, model.error is not None


def _has_earlier_round(turn: list[Message]) -> bool:
    """Without one, the trace itself shows every call that its turn has made."""
    return any(message.result for message in turn)


def _request_key(service: str | None, ids: list[str | None]) -> bytes:
    """Of the calls that one reply asked for. Empty if a stranger's could have the same."""
    first = min([each or "" for each in ids], default="")
    if not any(len(set(run)) >= _MIN_DISTINCT and not _is_word(run) for run in _LONG_RUN.findall(first)):
        return b""
    return xxh3_128_digest(f"{service}\n{first}".encode(errors="replace"))


def _is_word(text: str) -> bool:
    return text.isalpha() and text[1:].islower()
