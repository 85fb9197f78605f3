"""JSON becomes the bytes that protobuf's own classes would write."""

import json

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_trajeval.otlp import Undecodable, otlp_json
from tests.support.spans import document, span

SCALARS = {
    "string_value": ["", "é" * 200, "x" * 20_000],
    "int_value": [0, 1, 300, -1, 2**63 - 1, -(2**63)],
    "bool_value": [False, True],
    "double_value": [0.0, -1.5, float("inf")],
    "bytes_value": [b"", b"\xff"],
}
VALUES = [{}, *({kind: value} for kind, values in SCALARS.items() for value in values)]
PAIRS = [{"key": "no value"}, *({"key": "k" * place, "value": value} for place, value in enumerate(VALUES))]
NESTED = [{"array_value": {"values": VALUES}}, {"kvlist_value": {"values": PAIRS}}, {"array_value": {}}]
HOLDER = {"attributes": [*PAIRS, *({"key": "in", "value": one} for one in NESTED)], "dropped_attributes_count": 200}
LINKED = {**HOLDER, "trace_id": b"t" * 16, "span_id": b"s" * 8, "flags": 2**32 - 1}
SPAN = {
    **LINKED,
    "trace_state": "a=1",
    "parent_span_id": b"p" * 8,
    "name": "span",
    "kind": 5,
    "start_time_unix_nano": 1,
    "end_time_unix_nano": 2**64 - 1,
    "events": [{**HOLDER, "time_unix_nano": 3, "name": "event"}, {}],
    "dropped_events_count": 4,
    "links": [{**LINKED, "trace_state": "b=2"}],
    "dropped_links_count": 5,
    "status": {"code": 2, "message": "why"},
}
LOG = {**LINKED, "time_unix_nano": 1, "observed_time_unix_nano": 2, "event_name": "event", "body": NESTED[1]}
SCOPED = {"scope": {**HOLDER, "name": "scope", "version": "1"}, "schema_url": "inner"}
RESOURCED = {"resource": HOLDER, "schema_url": "outer"}
REQUESTS = {
    "traces": ExportTraceServiceRequest(
        resource_spans=[{**RESOURCED, "scope_spans": [{**SCOPED, "spans": [SPAN, {}]}, {}]}, {}]
    ),
    "logs": ExportLogsServiceRequest(resource_logs=[{**RESOURCED, "scope_logs": [{**SCOPED, "log_records": [LOG]}]}]),
}


@pytest.mark.parametrize("spelling", [{}, {"use_integers_for_enums": True}, {"preserving_proto_field_name": True}])
@pytest.mark.parametrize("signal", REQUESTS)
def test_every_field(signal, spelling):
    request = REQUESTS[signal]
    assert otlp_json.to_protobuf(signal, MessageToDict(request, **spelling)) == request.SerializeToString()


def test_in_one_pass():
    request = REQUESTS["traces"]
    assert otlp_json.usual_traces(json.dumps(MessageToDict(request)).encode()) == request.SerializeToString()


def test_a_kind_may_be_a_number_in_quotes():
    quoted, bare = (otlp_json.to_protobuf("traces", document(span(1, None, "a", kind=kind))) for kind in ("3", 3))
    assert quoted == bare


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"kind": "SERVER"}, "'SERVER' is none of SPAN_KIND_UNSPECIFIED"),
        ({"endTimeUnixNano": 2**64}, "out of range"),
        ({"startTimeUnixNano": -1}, "out of range"),
        ({"flags": 2**32}, "flags"),
        ({"attributes": [{"value": {"intValue": 2**63}}]}, "intValue"),
    ],
)
def test_what_protobuf_cannot_hold_is_named(fields, says):
    spoilt = document(span(1, None, "a") | fields)
    assert otlp_json.usual_traces(json.dumps(spoilt).encode()) is None
    with pytest.raises(Undecodable, match=says):
        otlp_json.to_protobuf("traces", spoilt)
