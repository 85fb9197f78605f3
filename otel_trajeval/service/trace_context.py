from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags, set_span_in_context

from otel_trajeval.model import Finding, Trajectory


def context_of(run: Trajectory, finding: Finding | None = None) -> Context:
    """The evaluated span: the step that a finding is about, else the run's root."""
    span_id = run.steps[finding.steps[-1]].span_id if finding and finding.steps else None
    # The SDK keeps exemplars only for sampled contexts.
    span = SpanContext(
        int(run.trace_id, 16), int(span_id or run.span_id or "1", 16), True, TraceFlags(TraceFlags.SAMPLED)
    )
    return set_span_in_context(NonRecordingSpan(span), Context())
