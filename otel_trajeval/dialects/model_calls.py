"""Model spans to model calls. One call is often recorded by several spans."""

from typing import Final

from otel_trajeval.dialects.calls import ModelCall, overlap
from otel_trajeval.dialects.content import input_messages, output_messages
from otel_trajeval.dialects.failures import error_of
from otel_trajeval.dialects.frameworks.langchain import usage_without_content
from otel_trajeval.dialects.messages import Message
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import as_count

_MAX_CONCURRENT: Final = 64  # how far back a twin is sought


def read_model_calls(nodes: list[Node]) -> list[ModelCall]:
    """In time order."""
    groups = _merge_nested([node for node in nodes if node.role == "model"])
    groups.sort(key=lambda group: (group[0].start, group[0].index))
    if len({group[0].span.scope for group in groups}) > 1:
        groups = _merge_twins(groups)
    return [_read_call(group) for group in groups]


def usage_of(node: Node) -> tuple[int | None, int | None]:
    span = node.span
    tokens_in, tokens_out = span.first(node.keys.input_tokens), span.first(node.keys.output_tokens)
    if tokens_in is None and tokens_out is None:
        usage = usage_without_content(span)
        tokens_in, tokens_out = usage.get("input_tokens"), usage.get("output_tokens")
    return as_count(tokens_in), as_count(tokens_out)


def input_of(call: ModelCall) -> list[Message]:
    if call.input is None:
        call.input = next((found for node in _sources(call.nodes) if (found := input_messages(node))), [])
    return call.input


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
        if len(found) == 1 or all(usage_of(group[0]) == (None, None) for group in found):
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
    ids = [node.span.first_text(node.keys.response_id) for node in (one, other)]
    if all(ids):
        return ids[0] == ids[1]
    return usage_of(one) == usage_of(other) != (None, None)


def _read_call(nodes: list[Node]) -> ModelCall:
    first = nodes[0]
    model = error = None
    tokens_in = tokens_out = None
    for node in nodes:
        model = model or node.span.first_text(node.keys.model)
        if not tokens_in and not tokens_out:
            usage = usage_of(node)
            if usage[0] is not None or usage[1] is not None:
                tokens_in, tokens_out = usage
    output: list[Message] = next((found for node in _sources(nodes) if (found := output_messages(node))), [])
    # An outer span can fail for a tool that ran inside it, after the model had answered.
    for node in nodes[:1] if output or tokens_in or tokens_out else nodes:
        error = error or error_of(node.span)
    return ModelCall(nodes, (first.start, first.index, 0), model, tokens_in, tokens_out, error, output)
