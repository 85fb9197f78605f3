"""Finds values that were cut at an attribute length limit. No SDK marks them, but all are of one length."""

import re
from typing import Any, Final

from otel_trajeval.dialects.calls import ModelCall, ToolCall
from otel_trajeval.dialects.content import recorded_input
from otel_trajeval.dialects.model_calls import stopped_by_itself
from otel_trajeval.dialects.payloads import recorded_payloads
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import parsed
from otel_trajeval.model import Doubt, Gap
from otel_trajeval.otlp import Span

_SHORTEST: Final = 32
_USUAL: Final = frozenset({*(1 << power for power in range(7, 21)), 255, 500, 4095, *range(1000, 100_001, 1000)})
# As JSON, which may be escaped, as a repr, or as a protobuf table.
_FAILURE: Final = re.compile(
    rb"""(?:isError|is_error)(?:\\?": ?true|\x12\x02\x10\x01)|"error\\?": ?[\\"{]|\x05error\x12"""
    rb"""|status(?:='|\\?": ?\\?")error"""
)


class LengthLimit:
    def __init__(self, models: list[ModelCall], own: int) -> None:
        """`own` is the length at which we cut values ourselves, or 0."""
        self._lengths: set[int] = set()  # in characters and in bytes, since SDKs and the Collector count differently
        self._longest = 0
        if own:
            self._lengths.add(own)
        # Inputs grow, so the last is the first to be cut. An output that was read is whole.
        latest = {model.agent: model for model in models}
        for model in latest.values():
            node = model.nodes[0]
            value = recorded_input(node)
            self._note(recorded(node, node.keys.input) if value is None else value)
        for model in models:
            if not model.output or self._lengths:
                self._note(recorded(model.nodes[0], model.nodes[0].keys.output))

    @property
    def is_seen(self) -> bool:
        return bool(self._lengths)

    def cut(self, value: Any) -> bool:
        if type(value) is not str:
            return False
        if self._lengths:
            return len(value) in self._lengths or len(value.encode(errors="replace")) in self._lengths
        return len(value) in _USUAL and len(value) >= self._longest

    def _note(self, value: Any) -> None:
        if type(value) is str:
            self._longest = max(self._longest, len(value))
            if len(value) >= _SHORTEST and _is_broken_json(value):
                self._lengths |= {len(value), len(value.encode(errors="replace"))}


def recorded(node: Node, keys: tuple[str, ...]) -> Any:
    """A key with a path finds nothing in JSON that was cut, so then this is the whole attribute."""
    value = node.first(keys)
    return node.span.first(tuple([key.partition("#")[0] for key in keys if "#" in key])) if value is None else value


def _is_broken_json(text: str) -> bool:
    if not text.startswith(('{"', "[{", "[[")) or text.startswith("[{'"):
        return False
    # Decoding is for the rare cut that happens to fall after a bracket.
    return not text.rstrip().endswith("]" if text[0] == "[" else "}") or (
        len(text) in _USUAL and type(parsed(text)) is str
    )


def mark_cut_calls(calls: list[ToolCall], limit: LengthLimit) -> None:
    for call in calls:
        if not limit.is_seen and len(call.output or "") not in _USUAL and not _has_usual_length(call):
            continue
        arguments, result = recorded_payloads(call.node) if call.node else (None, None)
        call.is_cut = call.output is not None and (limit.cut(call.output) or limit.cut(result))
        if call.node and call.node.span.was_cut and _may_have_failed(call, call.node.span):
            call.doubt = call.doubt or Doubt.MAY_NOT_HAVE_RUN
        if limit.cut(arguments) and not call.args_are_named:
            call.args = None
        if call.args and any(limit.cut(value) for value in call.args.values()):
            call.args = None


def _may_have_failed(call: ToolCall, span: Span) -> bool:
    """The envelope around a result may say so, and cannot be read once we have cut it."""
    return call.state == "ran" and call.error is None and (call.is_cut or call.output is None) and span.holds(_FAILURE)


def _has_usual_length(call: ToolCall) -> bool:
    """A lone argument may be recorded bare, and then no broken JSON gives its cut away."""
    values = list((call.args or {}).values())
    return len(values) == 1 and type(values[0]) is str and len(values[0]) in _USUAL


def cut_replies(models: list[ModelCall], has_tool_spans: bool, limit: LengthLimit) -> list[Gap]:
    """A reply that was cut, or dropped with its attributes, may have held the answer, or calls."""
    gaps: list[Gap] = []
    last = next((model for model in reversed(models) if not model.is_aside), None)
    for model in models:
        node = model.nodes[0]
        if model.output:
            is_lost = False
            if model is last and limit.cut(model.output[-1].text):
                gaps.append(Gap.ANSWER)
        else:
            is_lost = node.span.lost_content or (limit.is_seen and limit.cut(recorded(node, node.keys.output)))
        if is_lost and model.error is None:
            if model is last:
                gaps.append(Gap.ANSWER)
            if not has_tool_spans and not node.span.lost_content and not stopped_by_itself(model.nodes):
                gaps.append(Gap.CUT_VALUES)
    return gaps
