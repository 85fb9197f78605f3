"""A verdict as a span in its run's trace, for backends that take no logs."""

import json

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span as SpanMessage

from otel_trajeval import __version__
from otel_trajeval.model import Verdict
from otel_trajeval.otlp import OWN_SCOPE, Span, verdict_span_prefix
from otel_trajeval.telemetry.attributes import key_values

_LEVELS = {"pass": "DEFAULT", "inconclusive": "WARNING", "fail": "ERROR"}  # Langfuse's
_RANK = {"critical": 0, "fail": 1, "unknown": 2, "warn": 3}
_MAX_FINDINGS = 100
_SAMPLED_WITH_LOCAL_PARENT = 0x101


def verdict_span(root: Span, verdict: Verdict, revision: int) -> bytes:
    """A trace export request. Backends keep one span per id, so a verdict that has changed needs a higher revision."""
    trace_id = root.trace_id()
    span = SpanMessage(
        trace_id=trace_id,
        span_id=verdict_span_prefix(trace_id) + bytes([min(revision, 255)]),
        parent_span_id=root.span_id,
        flags=_SAMPLED_WITH_LOCAL_PARENT,
        name=f"trajeval: {verdict.status}",
        kind=SpanMessage.SPAN_KIND_INTERNAL,
        # It takes no time, so that the trace's duration stays what it was.
        start_time_unix_nano=root.end,
        end_time_unix_nano=root.end,
        attributes=key_values(
            {key: value for key, value in _attributes(verdict, revision).items() if value is not None}
        ),
    )
    request = ExportTraceServiceRequest()
    # Backends choose a project and an environment by the resource.
    resource = request.resource_spans.add(
        resource={"attributes": key_values({name: root.resource.value(name) for name in root.resource.names()})}
    )
    resource.scope_spans.add(scope={"name": OWN_SCOPE, "version": __version__}, spans=[span])
    return request.SerializeToString()


def _attributes(verdict: Verdict, revision: int) -> dict[str, object]:
    findings = sorted(verdict.findings, key=lambda finding: _RANK[finding.level])[:_MAX_FINDINGS]
    summary = f"{findings[0].check}: {findings[0].message}" if findings else None
    output = {
        "status": verdict.status,
        "safety_pass": verdict.safety_pass,
        "findings": [
            {"check": each.check, "level": each.level, "message": each.message, "agent": each.agent, "tool": each.tool}
            for each in findings
        ],
    }
    return {
        "openinference.span.kind": "EVALUATOR",
        "output.value": json.dumps(output, ensure_ascii=False),
        "output.mime_type": "application/json",
        "langfuse.observation.type": "evaluator",
        "langfuse.observation.level": _LEVELS[verdict.status],
        "langfuse.observation.status_message": summary,
        "trajeval.status": verdict.status,
        "trajeval.safety_pass": verdict.safety_pass,
        "trajeval.checks": list(dict.fromkeys(finding.check for finding in findings)) or None,
        "trajeval.revision": revision,
        "trajeval.version.policy": verdict.versions.policy,
    }
