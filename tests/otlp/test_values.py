"""Our reader of the wire format gives what protobuf gives."""

import random

import pytest
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from otel_trajeval.otlp import Undecodable, decode_spans, split, values
from otel_trajeval.recorded.files import read_file
from tests.support.recordings import TRACES


def plain(encoded):
    return values.plain(b"before" + encoded + b"after", 6, 6 + len(encoded))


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
        return ExportTraceServiceRequest(resource_spans=[resource])

    fragments = split("traces", request(traces).SerializeToString()).fragments
    found = {one.trace_id[0]: ExportTraceServiceRequest.FromString(one.data) for one in fragments}
    assert found == {trace: request([trace]) for trace in traces if trace}


def by_protobuf(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [by_protobuf(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return {pair.key: by_protobuf(pair.value) for pair in value.kvlist_value.values}
    return value.bytes_value.decode(errors="replace") if kind == "bytes_value" else kind and getattr(value, kind)


def assert_same_attributes(ours, theirs):
    expected = {pair.key: by_protobuf(pair.value) for pair in theirs.attributes}
    assert repr({key: ours.value(key) for key in expected}) == repr(expected)  # as text, since NaN is not itself
    assert not any(ours.has(twin) for key in expected if (twin := f"?{key[1:]}") not in expected)


def assert_read_as_protobuf_reads(payload):
    ours = {span.span_id: span for span in decode_spans(payload)}
    theirs = {
        span.span_id: (span, scoped.scope.name, group.resource)
        for group in ExportTraceServiceRequest.FromString(payload).resource_spans
        for scoped in group.scope_spans
        for span in scoped.spans
    }
    assert ours.keys() == theirs.keys()
    for span_id, (span, scope, resource) in theirs.items():
        own = ours[span_id]
        assert (own.name, own.scope, own.start, own.end) == (
            span.name,
            scope,
            span.start_time_unix_nano,
            span.end_time_unix_nano,
        )
        assert (own.status, own.status_message) == (span.status.code, span.status.message)
        assert [event.name for event in own.events] == [event.name for event in span.events]
        for pair in ((own, span), (own.resource, resource), *zip(own.events, span.events, strict=True)):
            assert_same_attributes(*pair)


def test_every_recorded_span():
    for path in TRACES:
        assert_read_as_protobuf_reads(b"".join(export.payload for export in read_file(path)))


ANY_VALUES = st.recursive(
    st.one_of(
        st.just({}),
        st.builds(dict, string_value=st.text()),
        st.builds(dict, string_value=st.integers(100, 20_000).map("x".__mul__)),
        st.builds(dict, bool_value=st.booleans()),
        st.builds(dict, int_value=st.integers(-(2**63), 2**63 - 1)),
        st.builds(dict, double_value=st.floats()),
        st.builds(dict, bytes_value=st.binary()),
    ),
    lambda inner: (
        st.builds(lambda item: {"array_value": {"values": [item, item]}}, inner)
        | st.builds(lambda item: {"kvlist_value": {"values": [{"key": "é", "value": item}]}}, inner)
    ),
    max_leaves=3,
)
KEYS = st.text(max_size=3) | st.sampled_from(["k" * 127, "k" * 128, "twice"])


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.builds(dict, key=KEYS, value=st.none() | ANY_VALUES), max_size=6), st.integers(0, 2**64 - 1))
def test_any_attributes_and_times(attributes, time):
    span = {"span_id": b"12345678", "attributes": attributes, "start_time_unix_nano": time}
    request = ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": [span]}]}])
    assert_read_as_protobuf_reads(request.SerializeToString())


def test_fields_may_come_in_any_order():
    def sized(number, *parts):
        return bytes([number << 3 | 2, sum(map(len, parts))]) + b"".join(parts)

    pair = sized(2, sized(1, b"value")), sized(1, b"key"), b"\x78\x01"
    span = sized(9, *pair), sized(2, b"12345678")
    scoped = sized(2, *span), sized(1, sized(1, b"scope"))
    assert_read_as_protobuf_reads(sized(1, sized(2, *scoped), sized(1, sized(1, *pair))))


def test_a_damaged_request_is_refused_or_can_be_read():
    chance, outcomes = random.Random(1), set()
    span = {"trace_id": bytes([1] * 16), "span_id": b"12345678", "flags": 256, "status": {"code": 2}}
    holder = {"attributes": [{"key": "a", "value": {"int_value": 300}}]}
    scoped = {"scope": {"name": "s"}, "spans": [span | holder | {"events": [holder]}, span | {"trace_id": b"2" * 16}]}
    sound = ExportTraceServiceRequest(resource_spans=[{"resource": holder, "scope_spans": [scoped]}])
    for _ in range(3000):
        damaged = bytearray(sound.SerializeToString())
        damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        try:
            fragments = split("traces", bytes(damaged)).fragments
        except Undecodable:
            outcomes.add("refused")
            with pytest.raises(DecodeError):
                ExportTraceServiceRequest.FromString(bytes(damaged))
        else:
            outcomes.add("read")
            for fragment in fragments:
                spans = decode_spans(fragment.data)
                assert [span.span_id for span in spans if span.resource.value("a") != "?"] == fragment.ids
    assert outcomes == {"refused", "read"}
