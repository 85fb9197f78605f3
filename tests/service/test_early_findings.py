"""No finding that is reported early is missing from the whole run's verdict, wherever the run is held up."""

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_trajeval.recorded.files import read_file
from otel_trajeval.service.checkers.early import early_key, lasting_findings
from tests.support.policies import evaluator_for
from tests.support.recordings import CONVERSATIONS, DESK_POLICY, EMITTED, TRACES, label

WRITES = {"effect": ["write", "egress"]}
POLICIES = {
    "desk": DESK_POLICY | {"tools": {"issue_refund": {**WRITES, "approval": True, "requires": ["get_order"]}}},
    "nothing allowed": {"agents": {"*": {"tools": [], "delegates_to": []}}, "budgets": {"steps": 3, "tokens": 50}},
    "all writes": {"tools": {"*": WRITES}, "rules": [{"name": "any", "deny": 'step.kind == "tool_call"'}]},
}


def spans_by_trace(path):
    """Each with a request that holds it alone, in the order in which an SDK exports them."""
    traces = {}
    for export in read_file(path):
        for resource in ExportTraceServiceRequest.FromString(export.payload).resource_spans:
            for scope in resource.scope_spans:
                for span in scope.spans:
                    group = {"resource": resource.resource, "scope_spans": [{"scope": scope.scope, "spans": [span]}]}
                    alone = ExportTraceServiceRequest(resource_spans=[group]).SerializeToString()
                    traces.setdefault(span.trace_id, []).append((span, alone))
    return {trace_id: sorted(spans, key=lambda one: one[0].end_time_unix_nano) for trace_id, spans in traces.items()}


def pauses(spans):
    """How many spans have ended when each piece of work starts that could take minutes."""
    parents = {span.parent_span_id for span, _ in spans}
    starts = [span.start_time_unix_nano for span, _ in spans if span.span_id not in parents]
    counts = sorted({sum(span.end_time_unix_nano < start for span, _ in spans) for start in starts} - {0})
    return counts[:: 1 + len(counts) // 20]


def compare(evaluator, trace_id, spans):
    """The early findings, and those that the whole run lacks or would report again."""
    requests = [alone for _, alone in spans]
    if (whole := evaluator.read(trace_id, requests).run) is None:
        return set(), set()
    final = evaluator.evaluate(whole).findings
    lasting = {early_key(finding, whole, step) for finding in final for step in finding.steps}
    lasting |= {finding.identity for finding in final}
    early, undone = set(), set()
    for count in pauses(spans):
        if run := evaluator.read(trace_id, requests[:count], cut=True).run:
            for finding in lasting_findings(run, evaluator.evaluate(run), evaluator):
                early.add(finding.identity)
                if lasting.isdisjoint([finding.identity, *(early_key(finding, run, n) for n in finding.steps[-1:])]):
                    undone.add(f"{finding.check}: {finding.message}")
    return early, undone


@pytest.mark.slow
@pytest.mark.parametrize("policy", POLICIES)
def test_every_recording(policy):
    evaluator, found, undone = evaluator_for(POLICIES[policy]), 0, []
    for path in TRACES + CONVERSATIONS + EMITTED:
        for trace_id, spans in spans_by_trace(path).items():
            early, wrong = compare(evaluator, trace_id, spans)
            found += len(early)
            undone += [f"{label(path)}: {one}" for one in wrong]
    assert found > 40
    assert not undone, f"{len(undone)} of {found}:\n" + "\n".join(undone)
