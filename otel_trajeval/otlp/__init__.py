"""Bytes to spans. A request is split into one fragment a trace, and fragments are decoded when their run closes."""

from otel_trajeval.otlp.fragments import (
    OWN_SCOPE,
    OWN_TRACE_PREFIX,
    Batch,
    Fragment,
    Signal,
    restore,
    service_of,
    spans_only,
    split,
    verdict_span_prefix,
)
from otel_trajeval.otlp.span import Event, Span, decode_spans
from otel_trajeval.otlp.wire import Undecodable

__all__ = [
    "OWN_SCOPE",
    "OWN_TRACE_PREFIX",
    "Batch",
    "Event",
    "Fragment",
    "Signal",
    "Span",
    "Undecodable",
    "decode_spans",
    "restore",
    "service_of",
    "spans_only",
    "split",
    "verdict_span_prefix",
]
