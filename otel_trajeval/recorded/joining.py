"""Reads the spans of code that the gate or a test ran itself, and whose caller it therefore knows."""

from collections.abc import Iterable

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Trajectory
from otel_trajeval.otlp import Fragment, decode_spans


def by_trace(fragments: Iterable[Fragment]) -> dict[bytes, bytes]:
    traces: dict[bytes, list[bytes]] = {}
    for fragment in fragments:
        traces.setdefault(fragment.trace_id, []).append(fragment.data)
    return {trace_id: b"".join(pieces) for trace_id, pieces in traces.items()}


def read_under(
    caller: bytes | None, trace_id: bytes, data: bytes, evaluator: Evaluator, *, cut: bool = False
) -> Trajectory | None:
    """`caller` is the id of a span that is never exported, so its absence is no gap."""
    reading = evaluator.read(trace_id, decode_spans(data), cut=cut)
    if reading.awaits_parent and caller:
        request = ExportTraceServiceRequest()
        request.resource_spans.add().scope_spans.add().spans.add(trace_id=trace_id, span_id=caller, name="caller")
        reading = evaluator.read(trace_id, decode_spans(data + request.SerializeToString()), cut=cut)
    return reading.run
