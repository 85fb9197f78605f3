"""The short cuts past protobuf give what protobuf gives."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from otel_trajeval.otlp import split
from otel_trajeval.otlp.values import plain


@pytest.mark.parametrize("length", [0, 1, 127, 128, 16_383, 16_384, 2**21, 2**21 + 1])
def test_text_of_each_length(length):
    assert plain(AnyValue(string_value="x" * length).SerializeToString()) == "x" * length


@settings(derandomize=True, deadline=None)
@given(st.integers(-(2**63), 2**63 - 1), st.text())
def test_integers_and_text(number, text):
    encoded = AnyValue(int_value=number).SerializeToString(), AnyValue(string_value=text).SerializeToString()
    assert (plain(encoded[0]), plain(encoded[1])) == (number, text)
    assert (plain(encoded[0] + encoded[1]), plain(encoded[1] + encoded[0])) == (text, number)  # the last one wins


@pytest.mark.parametrize("encoded", [b"", b"\x0a", b"\x0a\x05abc", b"\x18\x80", b"\x0a\xff\xff\xff\xff\xff\xff"])
def test_a_corrupt_value_is_not_recorded(encoded):
    assert plain(encoded) is None


@pytest.mark.parametrize("traces", [[1, 1, 1], [1, 2, 1], [1, 0, 2]])
def test_a_fragment_has_its_own_spans_under_their_resource_and_scopes(traces):
    def request(wanted):
        spans = [{"trace_id": bytes([trace] * 16), "span_id": bytes([n] * 8)} for n, trace in enumerate(traces, 1)]
        scopes = [
            {"scope": {"name": "x" * 200}, "schema_url": "s", "spans": kept}
            for some in (spans[:2], spans[2:])
            if (kept := [span for span in some if span["trace_id"][0] in wanted])
        ]
        resource = {"resource": {"attributes": [{"key": "a"}]}, "schema_url": "r", "scope_spans": scopes}
        return ExportTraceServiceRequest(resource_spans=[resource]).SerializeToString()

    fragments = split("traces", request(traces)).fragments
    assert {one.trace_id[0]: one.data for one in fragments} == {trace: request([trace]) for trace in traces if trace}
