"""Reads a trace within a fixed amount of memory, whatever it holds."""

import gc
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

from otel_trajeval.dialects.reader import Reading
from otel_trajeval.model import Doubt, Gap, Trajectory
from otel_trajeval.otlp import Span, decode_spans
from otel_trajeval.otlp.allowance import Allowance, Overdrawn
from otel_trajeval.otlp.large_traces import LargeTrace

T = TypeVar("T")


class Bounds(NamedTuple):
    for_values: int = 96 << 20
    for_attributes: int = 128 << 20
    cuts: tuple[int, ...] = (1 << 20, 1 << 17, 1 << 14, 1 << 12, 1 << 10)  # the lengths to try, in characters
    uncounted: int = 512 << 10  # a trace of this size fits, whatever it holds
    held: int = 16 << 20  # the spans of a larger one are freed before it is checked


BOUNDS = Bounds()


def read_bounded(
    trace_id: bytes, fragments: Iterable[bytes], read: Callable[[list[Span]], Reading], bounds: Bounds = BOUNDS
) -> Reading:
    pieces = list(fragments)
    reading, left_out_from, has_cut = _fit(pieces, read, bounds)
    lacks_spans = left_out_from is not None
    if lacks_spans and reading.run is None:  # those that were left out may have made it a run
        reading.run = Trajectory(trace_id=trace_id.hex(), gaps=[Gap.MESSAGES, Gap.TOKENS, Gap.HISTORY], steps=[])
    if reading.run is not None and (lacks_spans or has_cut):
        reading.run.gaps.insert(0, Gap.TOO_LARGE)
        reading.awaits_spans &= not lacks_spans
        _doubt_possible_handoffs(reading.run, left_out_from)
    if sum(len(piece) for piece in pieces) > bounds.held:
        reading.forget_spans()
        gc.collect()  # agents and their calls refer to each other
    return reading


def _doubt_possible_handoffs(run: Trajectory, left_out_from: int | None) -> None:
    """A cut value may have named the agents, and one that was left out may have run until the caller went on."""
    calls = [step for step in run.steps if step.kind == "tool_call"]
    doubted = [call for call in calls if call.actor is None]
    if left_out_from is not None:
        signs = [step for step in run.steps if step.kind == "llm_call"] or calls
        went_on = {step.actor: step.start for step in signs if step.start and step.start < left_out_from / 1e9}
        doubted += [call for call in calls if not call.end or call.end >= went_on.get(call.actor, 0)]
    for call in doubted:
        call.doubt = call.doubt or Doubt.MAY_BE_HANDOFF


def use_bounded(fragments: Iterable[bytes], use: Callable[[list[Span]], T]) -> T:
    """`use` may be called several times, and must keep no span."""
    return _fit(list(fragments), use, BOUNDS)[0]


def _fit(pieces: list[bytes], use: Callable[[list[Span]], T], bounds: Bounds) -> tuple[T, int | None, bool]:
    """What `use` gives, the time from which spans were left out, and whether values were cut."""
    if sum(len(piece) for piece in pieces) <= bounds.uncounted:
        return use(decode_spans(b"".join(pieces))), None, False
    trace = LargeTrace(pieces, bounds.for_attributes)
    cut_at = 0
    while True:
        allowance = Allowance(bounds.for_values, cut_at)
        try:
            return use(trace.spans(allowance)), trace.left_out_from(), allowance.has_cut
        except Overdrawn:
            if shorter := [length for length in bounds.cuts if length < (cut_at or trace.longest_value)]:
                cut_at = shorter[0]
            else:
                trace.leave_out_the_later_half()
        gc.collect()
