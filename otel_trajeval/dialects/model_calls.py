"""Model spans to model calls. One call is often recorded by several spans."""

import re
from typing import Final

from otel_trajeval.dialects.calls import ModelCall, overlap
from otel_trajeval.dialects.content import input_messages, input_value, output_messages
from otel_trajeval.dialects.failures import error_of
from otel_trajeval.dialects.messages import Message, read_messages
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.usage import NO_USAGE, Usage, usage_of

_MAX_CONCURRENT: Final = 64  # how far back a twin is sought
_ASKS_FOR_TOOLS: Final = ("tool_call", "tool-call", "tool_use", "function_call")
_STOPPED: Final = re.compile(r'"(?:finish|stop)_reason":\s*"(?:stop|end_turn)"')


def read_model_calls(nodes: list[Node]) -> list[ModelCall]:
    """In time order."""
    groups = _merge_nested([node for node in nodes if node.role == "model"])
    groups.sort(key=lambda group: (group[0].start, group[0].index))
    if any(group[0].span.scope != groups[0][0].span.scope for group in groups):
        groups = _merge_twins(groups)
    calls = [_read_call(group) for group in groups]
    _undo_running_totals([call for call in calls if call.nodes[0].keys.running_totals])
    return calls


def _undo_running_totals(calls: list[ModelCall]) -> None:
    """Each turn of a tool loop reads more than the turn before, so a count that leaves less than that is its own."""
    before: dict[bytes, tuple[Usage, int]] = {}  # by the span around the loop: its total, and its last turn's input
    for call in calls:
        node, total = call.nodes[0], call.usage
        so_far, least = before.pop(node.parent_id, (NO_USAGE, 0))
        read, written = (total.input or 0) - (so_far.input or 0), (total.output or 0) - (so_far.output or 0)
        if so_far.input and read >= least and written > 0:
            cached, cache_write = max(total.cached - so_far.cached, 0), max(total.cache_write - so_far.cache_write, 0)
            call.usage = Usage(read, written, cached, cache_write, max(total.reasoning - so_far.reasoning, 0))
            call.input_tokens, call.output_tokens = read, written
        if "tool" in (node.first_text(node.keys.finish_reason) or "").lower():
            before[node.parent_id] = (total, call.input_tokens or 0)


def asked_for_tools(nodes: list[Node]) -> bool:
    """By the finish reason."""
    reasons = _finish_reasons(nodes)
    return any(reason in reasons for reason in _ASKS_FOR_TOOLS)


def stopped_by_itself(nodes: list[Node]) -> bool:
    reasons = _finish_reasons(nodes)
    if "stop" in reasons or "end_turn" in reasons:
        return True
    return any(_STOPPED.search(node.first_text(node.keys.output) or "") for node in nodes)


def _finish_reasons(nodes: list[Node]) -> str:
    return " ".join([str(node.first(node.keys.finish_reason)) for node in nodes]).lower()


def input_of(call: ModelCall) -> list[Message]:
    if call.input is None:
        call.input = next((found for node in _sources(call.nodes) if (found := _input_in(node))), [])
    return call.input


def _input_in(node: Node) -> list[Message]:
    """The step around a model call indexes only its first message, which must not pass for the whole chat."""
    return input_messages(node) if node.role == "model" else read_messages(input_value(node))


def _sources(nodes: list[Node]) -> list[Node]:
    """A span past the SDK's attribute limit lost its messages, but the framework's step around it has them too."""
    parent = nodes[-1].parent
    if parent is not None and parent.role == "other" and parent.parent and nodes[-1].span.lost_content:
        return [*nodes, parent]
    return nodes


def _merge_nested(models: list[Node]) -> list[list[Node]]:
    inner: dict[Node, list[list[Node]]] = {}
    groups: list[list[Node]] = []
    for node in reversed(models):
        found = inner.pop(node, None) or [[]]
        # A span around several is a retry or a tool loop, and its usage their sum: it counts only if they have none.
        if len(found) == 1 or not any(usage_of(group[0]).is_known for group in found):
            found[0].append(node)
        above = node.above
        holder = inner.setdefault(above, []) if above is not None and above.role == "model" else groups
        holder += found
    return groups


def _merge_twins(groups: list[list[Node]]) -> list[list[Node]]:
    merged: list[list[Node]] = []
    for group in groups:
        twin = next((earlier for earlier in reversed(merged[-_MAX_CONCURRENT:]) if _are_twins(earlier, group)), None)
        if twin is None:
            merged.append(group)
        else:
            twin += group
    return merged


def _are_twins(first: list[Node], second: list[Node]) -> bool:
    one, other = first[0], second[0]
    if not overlap(one.span, other.span) or {n.span.scope for n in first} & {n.span.scope for n in second}:
        return False
    ids = [node.first_text(node.keys.response_id) for node in (one, other)]
    if all(ids):
        return ids[0] == ids[1]
    counts = [(usage.input, usage.output) for usage in (usage_of(one), usage_of(other)) if usage.is_known]
    if len(counts) == 2:
        return counts[0] == counts[1]
    # A streamed call often has no usage.
    said = _said(one)
    return bool(said) and said == _said(other)


def _said(node: Node) -> list[object]:
    replies = output_messages(node)
    return [(reply.text, [(request.name, request.args) for request in reply.requests]) for reply in replies]


def _read_call(nodes: list[Node]) -> ModelCall:
    first = nodes[0]
    model = error = None
    usage = NO_USAGE
    for node in nodes:
        model = model or node.first_text(node.keys.model)
        if not usage.input and not usage.output and (own := usage_of(node)).is_known:
            usage = own
    tokens_in, tokens_out = usage.input, usage.output
    output: list[Message] = next((found for node in _sources(nodes) if (found := output_messages(node))), [])
    # An outer span can fail for a tool that ran inside it, after the model had answered.
    for node in nodes[:1] if output or tokens_in or tokens_out else nodes:
        error = error or error_of(node.span)
    call = ModelCall(nodes, (first.start, first.index, 0), model, tokens_in, tokens_out, error, output)
    call.usage = usage
    return call
