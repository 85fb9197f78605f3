"""Trimmed descriptors over the OTLP wire format.

A `KeyValue` has the wire shape of a map entry, so declaring attributes as a map makes protobuf's C parser build the
look-up table. Text is declared as bytes, so bad UTF-8 cannot fail a batch, and values stay encoded until read.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

_Field = descriptor_pb2.FieldDescriptorProto

# "name number type": `*` marks a repeated field and `map` is from a key to an encoded AnyValue.
_MESSAGES = {
    "AnyValue": "text 1 bytes, flag 2 bool, integer 3 int64, real 4 double, array 5 bytes, table 6 bytes, blob 7 bytes",
    "Array": "values 1 *bytes",
    "Table": "values 1 map",
    "Resource": "attributes 1 map",
    "Scope": "name 1 bytes",
    "Status": "message 2 bytes, code 3 int32",
    "Event": "name 2 bytes, attributes 3 map",
    "Span": "trace_id 1 bytes, span_id 2 bytes, parent_id 4 bytes, name 5 bytes, kind 6 int32, start 7 fixed64,"
    " end 8 fixed64, attributes 9 map, dropped_attributes 10 uint32, events 11 *Event, dropped_events 12 uint32,"
    " status 15 Status, flags 16 fixed32",
    "Log": "time 1 fixed64, body 5 bytes, attributes 6 map, trace_id 9 bytes, span_id 10 bytes,"
    " observed 11 fixed64, name 12 bytes",
    "ScopeSpans": "scope 1 Scope, records 2 *Span",
    "ResourceSpans": "resource 1 Resource, scopes 2 *ScopeSpans",
    "ScopeLogs": "scope 1 Scope, records 2 *Log",
    "ResourceLogs": "resource 1 Resource, scopes 2 *ScopeLogs",
    "Logs": "resources 1 *ResourceLogs",
    # A fragment is a trace export request, with the log records of its spans in a field that OTLP does not use.
    "Traces": "resources 1 *ResourceSpans, logs 1000 *Log",
    # Intake needs only ids. It parses the rest as plain lists, the cheapest way to find that a request is corrupt.
    "Pair": "key 1 bytes, value 2 AnyValue",
    "EventHead": "attributes 3 *Pair",
    "SpanHead": "trace_id 1 bytes, span_id 2 bytes, parent_id 4 bytes, kind 6 int32, attributes 9 *Pair,"
    " events 11 *EventHead, status 15 Status, flags 16 fixed32",
    "ResourceHead": "attributes 1 *Pair",
    "ScopeHeads": "scope 1 Scope, records 2 *SpanHead",
    "ResourceHeads": "resource 1 ResourceHead, scopes 2 *ScopeHeads",
    "Outline": "resources 1 *bytes",
    # The same frames with every record left as bytes, to regroup them unchanged. Logs are framed as spans are.
    "RawScope": "scope 1 bytes, records 2 *bytes, schema_url 3 bytes",
    "RawResource": "resource 1 bytes, scopes 2 *RawScope, schema_url 3 bytes",
    "Raw": "resources 1 *RawResource, logs 1000 *bytes",
}


class Undecodable(Exception):
    """The bytes are not the OTLP message that they claim to be."""


def _add_field(message: descriptor_pb2.DescriptorProto, name: str, number: int, kind: str) -> None:
    if kind == "map":
        entry = message.nested_type.add(name=f"{name.title()}Entry", options={"map_entry": True})
        _add_field(entry, "key", 1, "string")
        _add_field(entry, "value", 2, "bytes")
        kind = f"*{message.name}.{entry.name}"
    field = message.field.add(name=name, number=number)
    field.label = _Field.LABEL_REPEATED if kind.startswith("*") else _Field.LABEL_OPTIONAL
    kind = kind.lstrip("*")
    if kind.islower():
        field.type = getattr(_Field, f"TYPE_{kind.upper()}")
    else:
        field.type, field.type_name = _Field.TYPE_MESSAGE, f".view.{kind}"
    if message.name == "AnyValue":
        field.oneof_index = 0


def _build() -> dict[str, Any]:
    # proto2 does not validate the UTF-8 of map keys.
    file = descriptor_pb2.FileDescriptorProto(name="view.proto", package="view", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        if name == "AnyValue":
            message.oneof_decl.add(name="kind")
        for field_name, number, kind in map(str.split, fields.split(",")):
            _add_field(message, field_name, int(number), kind)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"view.{name}")) for name in _MESSAGES}


_classes = _build()
Traces, Logs, Outline, ResourceHeads = (_classes[name] for name in ("Traces", "Logs", "Outline", "ResourceHeads"))
Raw, RawResource = _classes["Raw"], _classes["RawResource"]
AnyValue, Array, Table = _classes["AnyValue"], _classes["Array"], _classes["Table"]


def parse(view: Any, data: bytes) -> Any:
    try:
        return view.FromString(data)
    except DecodeError:
        raise Undecodable("not a valid OTLP protobuf message") from None
