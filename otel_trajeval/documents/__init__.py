"""The files that people write: YAML or JSON in, typed settings or a list of every mistake out."""

from otel_trajeval.documents.document import (
    Document,
    Place,
    describe_os_error,
    parse_yaml,
    read_document,
    read_documents,
    read_text,
)
from otel_trajeval.documents.typed import Checker
from otel_trajeval.documents.units import ByteSize, Duration, Endpoint, Secret

__all__ = [
    "ByteSize",
    "Checker",
    "Document",
    "Duration",
    "Endpoint",
    "Place",
    "Secret",
    "describe_os_error",
    "parse_yaml",
    "read_document",
    "read_documents",
    "read_text",
]
