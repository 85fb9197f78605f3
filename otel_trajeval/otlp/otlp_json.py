"""OTLP JSON to OTLP protobuf.

protobuf's own JSON parser is slow and reads hex ids as base64. Here msgspec checks the types, and the result goes
straight to the C constructor of a copy of the OTLP messages whose fields carry their JSON names.
"""

import base64
import re
from functools import cache
from typing import Any, TypedDict

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from otel_trajeval.otlp.fragments import Signal
from otel_trajeval.otlp.wire import Undecodable


class _AnyValue(TypedDict, total=False):
    stringValue: str | None
    boolValue: bool | None
    intValue: int | None
    doubleValue: float | None
    bytesValue: bytes | None
    arrayValue: "_Array | None"
    kvlistValue: "_Table | None"


class _KeyValue(TypedDict, total=False):
    key: str | None
    value: _AnyValue | None


class _Array(TypedDict, total=False):
    values: list[_AnyValue] | None


class _Table(TypedDict, total=False):
    values: list[_KeyValue] | None


class _Attributed(TypedDict, total=False):
    attributes: list[_KeyValue] | None
    droppedAttributesCount: int | None


class _Scope(_Attributed, total=False):
    name: str | None
    version: str | None


class _Event(_Attributed, total=False):
    timeUnixNano: int | None
    name: str | None


class _Linked(_Attributed, total=False):
    traceId: str | None
    spanId: str | None
    flags: int | None


class _Link(_Linked, total=False):
    traceState: str | None


class _Status(TypedDict, total=False):
    message: str | None
    code: int | str | None


class _Span(_Link, total=False):
    parentSpanId: str | None
    name: str | None
    kind: int | str | None
    startTimeUnixNano: int | None
    endTimeUnixNano: int | None
    events: list[_Event] | None
    droppedEventsCount: int | None
    links: list[_Link] | None
    droppedLinksCount: int | None
    status: _Status | None


class _Log(_Linked, total=False):
    timeUnixNano: int | None
    observedTimeUnixNano: int | None
    eventName: str | None
    body: _AnyValue | None


class _Scoped(TypedDict, total=False):
    scope: _Scope | None
    schemaUrl: str | None


class _ScopeSpans(_Scoped, total=False):
    spans: list[_Span] | None


class _ScopeLogs(_Scoped, total=False):
    logRecords: list[_Log] | None


class _Resourced(TypedDict, total=False):
    resource: _Attributed | None
    schemaUrl: str | None


class _ResourceSpans(_Resourced, total=False):
    scopeSpans: list[_ScopeSpans] | None


class _ResourceLogs(_Resourced, total=False):
    scopeLogs: list[_ScopeLogs] | None


class _Traces(TypedDict, total=False):
    resourceSpans: list[_ResourceSpans] | None


class _Logs(TypedDict, total=False):
    resourceLogs: list[_ResourceLogs] | None


_LEVELS = {"traces": ("resourceSpans", "scopeSpans", "spans"), "logs": ("resourceLogs", "scopeLogs", "logRecords")}
_ID_SIZES = {"traceId": 16, "spanId": 8, "parentSpanId": 8}
# Tempo's exports keep the names of OTLP before 1.0.
_OLD_NAMES = {
    "batches": "resourceSpans",
    "instrumentationLibrarySpans": "scopeSpans",
    "instrumentationLibrary": "scope",
}
_SURROGATE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)", re.IGNORECASE)


def signal_of(document: dict[str, Any]) -> Signal | None:
    if document.keys() & {"resourceSpans", "resource_spans", "batches"}:
        return "traces"
    return "logs" if document.keys() & {"resourceLogs", "resource_logs"} else None


def parse_json(data: bytes) -> Any:
    """Raises `msgspec.DecodeError`."""
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeDecodeError):
            # An SDK that truncates an attribute can leave half a character, which must not cost the whole batch.
            mended = _SURROGATE.sub(lambda found: rb"\ufffd" if found[1] else found[0], data)
            return msgspec.json.decode(mended.decode(errors="replace"))
    except RecursionError:
        raise msgspec.DecodeError("JSON is nested too deeply") from None


def to_protobuf(signal: Signal, document: Any) -> bytes:
    """Raises `Undecodable`."""
    resources, scopes, records = _LEVELS[signal]
    try:
        if isinstance(document, dict) and resources not in document:
            document = _respell(document)
        request: Any = msgspec.convert(document, _Traces if signal == "traces" else _Logs, strict=False)
        for resource in request.get(resources) or ():
            for scope in resource.get(scopes) or ():
                for record in scope.get(records) or ():
                    for holder in (record, *(record.get("links") or ())):
                        _decode_ids(holder)
        return _request_classes()[signal](**request).SerializeToString()  # type: ignore[no-any-return]
    except RecursionError:
        raise Undecodable("not valid OTLP JSON: values are nested too deeply") from None
    except (msgspec.ValidationError, ValueError, TypeError) as error:
        raise Undecodable(f"not valid OTLP JSON: {error}") from None


def _respell(value: Any) -> Any:
    if isinstance(value, list):
        return [_respell(item) for item in value]
    if not isinstance(value, dict):
        return value
    renamed = {_camel_case(key): _respell(item) for key, item in value.items()}
    return {_OLD_NAMES.get(key, key): item for key, item in renamed.items()}


def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.title, rest))


def _decode_ids(holder: dict[str, Any]) -> None:
    for key, size in _ID_SIZES.items():
        text = holder.get(key)
        if text is not None:
            try:
                # protobuf's generic JSON printer writes base64, which at these sizes always ends in padding.
                holder[key] = base64.b64decode(text, validate=True) if text.endswith("=") else bytes.fromhex(text)
            except ValueError:
                holder[key] = b"?" * (size + 1)  # of the wrong length, so only this record is rejected


@cache
def _request_classes() -> dict[Signal, Any]:
    from opentelemetry.proto.common.v1 import common_pb2
    from opentelemetry.proto.logs.v1 import logs_pb2
    from opentelemetry.proto.resource.v1 import resource_pb2
    from opentelemetry.proto.trace.v1 import trace_pb2

    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        for message in file.message_type:
            for holder in (message, *message.nested_type):
                for field in holder.field:
                    field.name = _camel_case(field.name)
        pool.Add(file)
    names: dict[Signal, str] = {"traces": "trace.v1.TracesData", "logs": "logs.v1.LogsData"}
    return {
        signal: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"opentelemetry.proto.{name}"))
        for signal, name in names.items()
    }
