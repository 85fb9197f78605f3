"""OTLP JSON to OTLP protobuf. protobuf's own JSON parser is slow, and reads hex ids as base64."""

import re
from typing import Any

import msgspec

from otel_trajeval.otlp import messages
from otel_trajeval.otlp.encoding import encode_request
from otel_trajeval.otlp.fragments import Signal
from otel_trajeval.otlp.wire import Undecodable

_TRACES = msgspec.json.Decoder(messages.Traces, strict=False)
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


def usual_traces(data: bytes) -> bytes | None:
    """In one pass, for traces as the specification spells them. Anything else needs `parse_json` and `to_protobuf`."""
    try:
        request = _TRACES.decode(data)
        return encode_request(request) if request.resource_spans else None
    except (ValueError, RecursionError):
        return None


def to_protobuf(signal: Signal, document: Any) -> bytes:
    """Raises `Undecodable`."""
    kind, key = (messages.Traces, "resourceSpans") if signal == "traces" else (messages.Logs, "resourceLogs")
    try:
        if isinstance(document, dict) and key not in document:
            document = _respell(document)
        request: Any = msgspec.convert(document, kind, strict=False)
        return encode_request(request)
    except RecursionError:
        raise Undecodable("not valid OTLP JSON: values are nested too deeply") from None
    except ValueError as error:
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
