"""What a format that holds spans is read into."""

from typing import Any

from msgspec import Struct

from otel_trajeval.documents import Document
from otel_trajeval.model import InputError
from otel_trajeval.otlp import Batch, Signal, Undecodable, otlp_json, split


class Export(Struct):
    """One OTLP request."""

    source: str
    signal: Signal
    payload: bytes
    batch: Batch
    cut: str | None = None  # why its traces may have more spans than these
    is_last_page: bool = False  # then its traces have no spans on a later page


def source_of(document: Document) -> str:
    return f"{document.source}:{document.line}" if document.line else document.source


def from_protobuf(source: str, signal: Signal, payload: bytes) -> Export:
    try:
        return Export(source, signal, payload, split(signal, payload))
    except Undecodable as error:
        raise InputError(f"{source}: {error}") from None


def from_otlp_json(document: Document, request: Any, signal: Signal = "traces") -> Export:
    """Raises `Undecodable`."""
    return from_protobuf(source_of(document), signal, otlp_json.to_protobuf(signal, request))


def as_page(export: Export, *, is_last: bool) -> Export:
    export.is_last_page = is_last
    if not is_last:
        export.cut = "this page is not the last; ask for one trace, or join the pages with jq -c '.data[]'"
    return export
