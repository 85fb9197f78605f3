"""OTLP JSON: traces, or the log records that go with them."""

from collections.abc import Iterator
from typing import Any

from otel_trajeval.documents import Document
from otel_trajeval.otlp.otlp_json import signal_of
from otel_trajeval.recorded.formats.export import Export, from_otlp_json

NAME = "OTLP"


def recognises(data: Any) -> bool:
    return isinstance(data, dict) and (
        signal_of(data) is not None or bool(data.keys() & {"resourceMetrics", "resource_metrics"})
    )


def read(document: Document) -> Iterator[Export]:
    # The Collector writes metrics to the same file as traces when one exporter has both pipelines.
    if signal := signal_of(document.data):
        yield from_otlp_json(document, document.data, signal)
