"""A trace from Tempo's second API. Its first API answers in OTLP JSON."""

from collections.abc import Iterator
from typing import Any

from otel_trajeval.documents import Document
from otel_trajeval.otlp.otlp_json import signal_of
from otel_trajeval.recorded.formats.export import Export, from_otlp_json


def recognises(data: Any) -> bool:
    trace = data.get("trace") if isinstance(data, dict) else None
    return isinstance(trace, dict) and (not trace or signal_of(trace) == "traces")


def read(document: Document) -> Iterator[Export]:
    yield from_otlp_json(document, document.data["trace"])
