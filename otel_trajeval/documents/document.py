"""A parsed file, which can name the line of a value."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from otel_trajeval.model import InputError

Place = tuple[str | int, ...]


class Document(msgspec.Struct):
    source: str
    data: Any
    node: Any = None  # what YAML was parsed into
    line: int | None = None  # for a document that is one line of its file
    text: bytes | None = None  # JSON that a faster parser read; parsed again as YAML only to place a mistake
    place: Place = ()  # for an item of a top-level list

    def entries(self) -> list["Document"]:
        """Each item of a top-level list as a document of its own, or else itself."""
        if not isinstance(self.data, list):
            return [self]
        return [msgspec.structs.replace(self, data=item, place=(index,)) for index, item in enumerate(self.data)]

    def problem(self, place: Place, message: str) -> str:
        place = (*self.place, *place)
        line = self._line_of(place)
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
        return ": ".join(filter(None, (f"{self.source}:{line}" if line else self.source, path, message)))

    def _line_of(self, place: Place) -> int | None:
        if self.node is None and self.text is not None:
            with suppress(InputError):
                self.node = parse_yaml(self.text.replace(b"\t", b" "), self.source)[0].node
        from otel_trajeval.documents.yaml_nodes import line_of

        return self.line if self.node is None else line_of(self.node, place)


def describe_os_error(error: OSError) -> str:
    return error.strerror or str(error)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {describe_os_error(error)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None


def read_documents(path: Path) -> list[Document]:
    try:
        return parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {describe_os_error(error)}") from None


def read_document(path: Path) -> Document:
    """An empty file is an empty mapping."""
    documents = read_documents(path)
    if len(documents) > 1:
        raise InputError(documents[1].problem((), "a second YAML document starts here; only one is read"))
    return documents[0] if documents else Document(str(path), {})


def parse_yaml(data: bytes, source: str) -> list[Document]:
    from otel_trajeval.documents.yaml_nodes import parse  # PyYAML is slow to import, and traces are JSON

    return [Document(source, value, node) for value, node in parse(data, source)]
