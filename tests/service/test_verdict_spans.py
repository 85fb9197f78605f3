import json

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_trajeval.otlp import OWN_SCOPE, decode_spans
from otel_trajeval.recorded.runs import check_runs
from tests.support.policies import evaluator_for
from tests.support.recordings import DESK_POLICY
from tests.support.service import Rig
from tests.support.spans import agent, answers, asks, model, request, says, span, tool

GOOD = request(span(9, None, "POST /chat", at=(0, 101)), agent(1, 9, "faq_agent"), tool(2, 1, "search_docs", {}))
FORBIDDEN = request(tool(3, 1, "issue_refund", {"amount": 5}))


def forwarded(rig):
    return b"".join(rig.outbox("traces:file/kept"))


def verdict_spans(rig):
    return [each for each in decode_spans(forwarded(rig)) if each.scope == OWN_SCOPE]


def closed(folder, payload, **options):
    rig = Rig(folder, **{"verdict_spans": True, **options})
    rig.send(payload)
    rig.wait(10)
    return rig


def test_a_failed_run_gets_one_evaluator_span_under_its_root(tmp_path):
    [added] = verdict_spans(closed(tmp_path, GOOD + FORBIDDEN))
    root = decode_spans(GOOD)[0]
    assert (added.name, added.trace_id(), added.parent_id) == ("trajeval: fail", root.trace_id(), root.span_id)
    assert (added.start, added.end, added.resource.text("service.name")) == (root.end, root.end, "desk")
    keys = ("openinference.span.kind", "langfuse.observation.type", "langfuse.observation.level")
    assert [added.text(key) for key in keys] == ["EVALUATOR", "evaluator", "ERROR"]
    [finding] = json.loads(added.text("output.value"))["findings"]
    assert (finding["check"], finding["agent"], finding["tool"]) == ("unauthorised_tool", "faq_agent", "issue_refund")


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, []),
        ({"sampling": {"percentage": 100}}, ["trajeval: pass"]),
        ({"forward": "all"}, ["trajeval: pass"]),
        ({"forward": "all", "verdict_spans": False}, []),
    ],
)
def test_only_a_forwarded_trace_gets_one(tmp_path, options, names):
    rig = closed(tmp_path, GOOD, **options)
    assert [each.name for each in verdict_spans(rig)] == names
    sent = ExportTraceServiceRequest.FromString(forwarded(rig)).resource_spans
    assert sum(len(scope.spans) for group in sent for scope in group.scope_spans) == (3 + len(names) if options else 0)


def test_it_is_redacted(tmp_path):
    shown, reply = [says("user", "Where is my order?")], asks(("c1", "get_order", {"id": "ada77@shop.example"}))
    call = tool(3, 1, "get_order", {"id": "ada77@shop.example"}, call_id="c1")
    told = model(4, 1, [*shown, reply, answers("c1", "ok")], says("assistant", "It has shipped."))
    rig = closed(
        tmp_path, request(agent(1, None, "orders_agent"), model(2, 1, shown, reply), call, told), forward="all"
    )
    [added] = verdict_spans(rig)
    assert "get_order at step 2 with id " in added.text("output.value")
    assert b"ada77" not in rig.outbox("traces:file/kept")[-1]


def test_a_late_finding_adds_another_and_a_late_span_without_one_does_not(tmp_path):
    rig = closed(tmp_path, GOOD, sampling={"percentage": 100})
    for late in (request(span(7, 1, "GET")), FORBIDDEN):
        rig.send(late)
        rig.wait(10)
    assert [each.name for each in verdict_spans(rig)] == ["trajeval: pass", "trajeval: fail"]


def test_one_that_comes_back_is_counted_and_reopens_nothing(tmp_path):
    rig = closed(tmp_path, GOOD + FORBIDDEN)
    sent = forwarded(rig)
    rig.send(sent)
    assert rig.total("trajeval.spans.dropped", reason="own_telemetry") == 1
    assert rig.total("trajeval.spans.pending") == 0
    rig.wait(10)
    assert (forwarded(rig), rig.verdicts()) == (sent, [(1, "fail")])
    rig.assert_every_span_is_accounted_for()


def test_files_read_the_same_with_it(tmp_path):
    (tmp_path / "with.pb").write_bytes(forwarded(closed(tmp_path, GOOD + FORBIDDEN)))
    (tmp_path / "without.pb").write_bytes(GOOD + FORBIDDEN)
    ours, theirs = (
        list(check_runs([tmp_path / name], evaluator_for(DESK_POLICY))) for name in ("with.pb", "without.pb")
    )
    assert ours == theirs != []
