from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags, set_span_in_context

from otel_trajeval.model import Finding, Trajectory

SpanIds = tuple[str, str]  # a trace's and a span's, in hex


def span_ids(run: Trajectory, finding: Finding | None) -> SpanIds:
    """The evaluated span: the step that a finding is about, else the run's root."""
    span_id = run.steps[finding.steps[-1]].span_id if finding and finding.steps else None
    return run.trace_id, span_id or run.span_id or "1"


def context_at(ids: SpanIds) -> Context:
    # The SDK keeps exemplars only for sampled contexts.
    span = SpanContext(int(ids[0], 16), int(ids[1], 16), True, TraceFlags(TraceFlags.SAMPLED))
    return set_span_in_context(NonRecordingSpan(span), Context())


def context_of(run: Trajectory, finding: Finding | None = None) -> Context:
    return context_at(span_ids(run, finding))
