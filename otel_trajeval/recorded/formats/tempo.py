"""A trace from Tempo's second API. Its first API answers in OTLP JSON."""

from collections.abc import Iterator
from typing import Any

from otel_trajeval.documents import Document
from otel_trajeval.otlp.otlp_json import signal_of
from otel_trajeval.recorded.formats.export import Export, from_otlp_json

NAME = "Tempo"


def recognises(data: Any) -> bool:
    trace = data.get("trace") if isinstance(data, dict) else None
    return isinstance(trace, dict) and (not trace or signal_of(trace) == "traces")


def read(document: Document) -> Iterator[Export]:
    export = from_otlp_json(document, document.data["trace"])
    if document.data.get("status") in ("PARTIAL", 1):
        export.cut = f"Tempo returned only part of the trace: {document.data.get('message') or 'it is too large'}"
    yield export
