"""Whatever spelling protobuf's own JSON parser takes gives the same message here."""

import base64
import json
import random
from decimal import Decimal

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_trajeval.otlp import Undecodable, otlp_json
from tests.otlp.test_encoding import REQUESTS
from tests.support.spans import document, request, span

SEEDS = 60
UNREAD = {"severity_number", "severity_text", "entity_refs", "key_strindex", "string_value_strindex"}


class Speller:
    """Writes a random message of a type. Each thing is spelt unusually with one probability."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        # When it is low, one oddity lies in a message that is otherwise as usual.
        self.oddness = self.random.choice([0, 0.01, 0.03, 0.5])

    def pick(self, usual, *others):
        return self.random.choice(others) if self.random.random() < self.oddness else usual

    def message(self, descriptor, depth=0):
        fields = [field for field in descriptor.fields if field.name not in UNREAD]
        if descriptor.oneofs:
            fields = [self.random.choice([field for field in fields if depth < 8 or not field.message_type])]
        written = dict(self.pick([], [("new_field", {"a": [1]})], [("newField", None)]))
        for field in fields:
            is_repeated = (
                not hasattr(getattr(descriptor._concrete_class(), field.name), "ByteSize") and field.message_type
            )
            values = [self.value(field, depth) for _ in range(self.random.choice([1, 1, 2]) if depth < 2 else 1)]
            value = values if is_repeated else values[0]
            written[self.pick(field.json_name, field.name)] = self.pick(value, value, value, None) if depth else value
        return written

    def value(self, field, depth):
        choice = self.random.choice
        if field.message_type:
            return self.message(field.message_type, depth + 1)
        if field.enum_type:
            known = choice(field.enum_type.values)
            return self.pick(known.number, known.name, str(known.number), float(known.number), 99, -1, "-1")
        if field.type == field.TYPE_STRING:
            return choice(["", "null", "12", "snake_case", 'é"\U0001f600'])
        if field.type == field.TYPE_BOOL:
            return choice([True, False])
        if field.type == field.TYPE_BYTES:
            size = {"trace_id": 16, "span_id": 8, "parent_span_id": 8}.get(field.name, self.random.randrange(6))
            data = self.random.randbytes(size)
            standard, safe = base64.b64encode(data).decode(), base64.urlsafe_b64encode(data).decode()
            return self.pick(standard, safe, safe.rstrip("="), standard.rstrip("="))
        if field.type == field.TYPE_DOUBLE:
            number = choice([0.0, -1.5, 1e300, 5e-324, 3.0])
            return self.pick(number, str(number), f"{number:E}", 7, 10**25, "NaN", "Infinity", "-Infinity", ".5")
        numbers = [0, 1, 300_000]
        if field.cpp_type != field.CPPTYPE_UINT32:
            numbers += [1_790_000_000 * 10**9, 2**62 if field.cpp_type == field.CPPTYPE_INT64 else 2**63]
        number = choice(numbers) * (choice([1, -1]) if field.cpp_type == field.CPPTYPE_INT64 else 1)
        return self.pick(choice([number, str(number)]), float(number), f"{number}.0", f"{Decimal(number):e}")


def as_received(signal, text):
    usual = otlp_json.usual_traces(text) if signal == "traces" else None
    return usual or otlp_json.to_protobuf(signal, otlp_json.parse_json(text))


@pytest.mark.parametrize("signal", REQUESTS)
def test_random_spellings_agree_with_protobuf(signal):
    kind = type(REQUESTS[signal])
    for seed in range(SEEDS):
        text = json.dumps(Speller(seed).message(kind.DESCRIPTOR), ensure_ascii=bool(seed % 2))
        expected = json_format.Parse(text, kind(), ignore_unknown_fields=True)
        ours = kind.FromString(as_received(signal, text.encode()))
        assert ours.SerializeToString() == expected.SerializeToString(), (seed, text)


def test_one_name_in_snake_case_is_not_taken_for_an_unknown_field():
    usual = span(2, 1, "a", {"tool": "shred"})
    text = json.dumps(document(usual))
    for name, other in [("stringValue", "string_value"), ("parentSpanId", "parent_span_id")]:
        assert as_received("traces", text.replace(name, other).encode()) == request(usual)


@pytest.mark.parametrize("written", ["1.790000000123456789e18", "1790000000123456789.0", "17900000001234567890E-1"])
def test_a_quoted_time_keeps_every_digit(written):
    text = json.dumps(document(span(1, None, "a", startTimeUnixNano=written)))
    parsed = ExportTraceServiceRequest.FromString(as_received("traces", text.encode()))
    assert parsed.resource_spans[0].scope_spans[0].spans[0].start_time_unix_nano == 1790000000123456789


@pytest.mark.parametrize(
    "value",
    [
        *({"int_value": wrong} for wrong in (1.5, "1.5", "1e-1", "1e999", "1e99999999", "NaN", "", "0x10", [1])),
        {"double_value": "many"},
        {"bytes_value": "a"},
        {"string_value": 3},
        {"array_value": {"values": [None]}},
        {"kvlist_value": {"values": {}}},
    ],
    ids=json.dumps,
)
def test_what_protobuf_refuses_is_refused_with_its_place(value):
    text = json.dumps(document(span(1, None, "a") | {"attributes": [{"key": "k", "value": value}]}))
    with pytest.raises(Undecodable, match=r"attributes\[0\]\.value\."):
        as_received("traces", text.encode())
