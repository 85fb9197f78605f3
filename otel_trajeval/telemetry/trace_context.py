"""The span that an event or an exemplar points at."""

from typing import Any

from otel_trajeval.model import Finding, Trajectory

SpanIds = tuple[str, str]  # a trace's and a span's, in hex


def span_ids(run: Trajectory, finding: Finding | None = None) -> SpanIds:
    """The evaluated span: the step that a finding is about, else the run's root."""
    span_id = run.steps[finding.steps[-1]].span_id if finding and finding.steps and run.steps else None
    return run.trace_id, span_id or run.span_id or "1"


def id_fields(ids: SpanIds) -> dict[str, Any]:
    """As the fields of an OTLP log record or exemplar."""
    return {"trace_id": int(ids[0], 16).to_bytes(16), "span_id": int(ids[1], 16).to_bytes(8)}
