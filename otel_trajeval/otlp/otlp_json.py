"""OTLP JSON to OTLP protobuf. protobuf's own JSON parser is slow, and reads hex ids as base64."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Any

import msgspec
from msgspec import inspect

from otel_trajeval.otlp import messages
from otel_trajeval.otlp.encoding import encode_request, from_base64
from otel_trajeval.otlp.fragments import Signal
from otel_trajeval.otlp.wire import Undecodable

_TRACES = msgspec.json.Decoder(messages.Traces, strict=False)
# Tempo's exports keep the names of OTLP before 1.0.
_OLD_NAMES = {
    "batches": "resourceSpans",
    "instrumentationLibrarySpans": "scopeSpans",
    "instrumentationLibrary": "scope",
    "instrumentation_library_spans": "scopeSpans",
    "instrumentation_library": "scope",
}
_NUMBER = re.compile(r"[+-]?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})([eE][+-]?[0-9]{1,3})?")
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


def usual_traces(data: bytes) -> bytes | None:
    """In one pass, for traces as the specification spells them. Anything else needs `parse_json` and `to_protobuf`."""
    try:
        request = _TRACES.decode(data)
        return encode_request(request) if request.resource_spans else None
    except (ValueError, RecursionError):
        return None


def to_protobuf(signal: Signal, document: Any) -> bytes:
    """Raises `Undecodable`."""
    kind = messages.Traces if signal == "traces" else messages.Logs
    try:
        try:
            request: Any = msgspec.convert(document, kind, strict=False)
        except msgspec.ValidationError:
            request = msgspec.convert(_respell_message(document, kind), kind, strict=False)
        return encode_request(request)
    except RecursionError:
        raise Undecodable("not valid OTLP JSON: values are nested too deeply") from None
    except ValueError as error:
        raise Undecodable(f"not valid OTLP JSON: {error}") from None


def _respell_message(document: Any, kind: type) -> Any:
    """From whatever protobuf's JSON mapping allows to what `messages` reads. What is wrong stays, to be named."""
    if not isinstance(document, dict):
        return document
    fields = _fields(kind)
    known = ((fields[key], value) for key, value in document.items() if key in fields and value is not None)
    return {name: _respell(value, of) for (name, of), value in known}


def _respell(value: Any, kind: inspect.Type) -> Any:
    if isinstance(kind, inspect.StructType):
        return _respell_message(value, kind.cls)
    if isinstance(kind, inspect.ListType) and isinstance(value, list):
        return [_respell(item, kind.item_type) for item in value]
    if isinstance(kind, inspect.BytesType) and isinstance(value, str):
        with suppress(ValueError):
            return from_base64(value)
    is_number = isinstance(value, float) or (isinstance(value, str) and _NUMBER.fullmatch(value))
    if is_number and isinstance(kind, inspect.FloatType):
        return float(value)
    if is_number and isinstance(kind, inspect.IntType):
        exact = Decimal(value)  # a float would round a time's nanoseconds
        return int(exact) if exact.is_finite() and exact == exact.to_integral_value() else value
    return value


@cache
def _fields(kind: type) -> dict[str, tuple[str, inspect.Type]]:
    """The name in `messages` and the type, by each spelling of a field's name."""
    message: Any = inspect.type_info(kind)
    fields = {}
    for field in message.fields:
        # Of an optional value, or of an enum's number and name, the first.
        of = field.type.types[0] if isinstance(field.type, inspect.UnionType) else field.type
        fields[field.name] = fields[field.encode_name] = (field.encode_name, of)
    return fields | {old: fields[name] for old, name in _OLD_NAMES.items() if name in fields}
