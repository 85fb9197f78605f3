"""The formats of recorded runs, one module each. To add one, write its module and list it in `FORMATS`."""

from collections.abc import Iterable
from typing import Any, Protocol

from otel_trajeval.documents import Document
from otel_trajeval.model import Trajectory
from otel_trajeval.recorded.formats import (
    atif,
    console,
    gate_result,
    jaeger,
    langfuse,
    otlp,
    phoenix,
    tempo,
    trajectory,
    transcript,
)
from otel_trajeval.recorded.formats.export import Export


class Format(Protocol):
    NAME: str  # as it is listed among what is read

    def recognises(self, data: Any) -> bool:
        """By its shape alone. Whether it is sound is for `read` to say."""

    def read(self, document: Document) -> Iterable[Export | Trajectory]:
        """Raises `InputError` or `Undecodable`."""


# The first that recognises a document reads it.
FORMATS: tuple[Format, ...] = (
    otlp,
    tempo,
    jaeger,
    phoenix,
    langfuse,
    console,
    atif,
    gate_result,
    trajectory,
    transcript,
)
