"""Finds files, splits them into documents, and gives each to the format that recognises it."""

import gzip
import logging
import re
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import IO

from otel_trajeval.documents import Document, describe_os_error, parse_yaml
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.model.content import printable
from otel_trajeval.otlp import Undecodable
from otel_trajeval.recorded.formats import FORMATS, Format, console, transcript
from otel_trajeval.recorded.formats.export import Export, from_protobuf, source_of
from otel_trajeval.recorded.formats.unknown import describe, describe_bytes
from otel_trajeval.recorded.json_documents import json_documents, scan

log = logging.getLogger(__name__)

_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".pb", ".binpb", ".bin", ".proto", ".otlp"})
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_HEAD = 1 << 20  # how much a program may print before its first span


def list_files(paths: Iterable[Path]) -> list[tuple[Path, bool]]:
    """Each file, and whether it was named rather than found in a folder."""
    files: list[tuple[Path, bool]] = []
    for path in paths:
        if path.is_dir():
            found = (file for file in sorted(path.rglob("*")) if file.is_file())
            files += [
                (file, False) for file in found if not any(part[0] == "." for part in file.relative_to(path).parts)
            ]
        else:
            files.append((path, True))
    return files


def report_passed_over(paths: Collection[Path]) -> None:
    if paths:
        names = ", ".join(printable(str(path)) for path in sorted(paths)[:3]) + ", …" * (len(paths) > 3)
        count = "1 file" if len(paths) == 1 else f"{len(paths)} files"
        log.warning("skipped files that could not be read as runs in %s: %s", count, names)


def read_file(path: Path, passed_over: set[Path] | None = None) -> Iterator[Export | Trajectory]:
    """What is of no known format is an error, unless `passed_over` is given. Then the file is added to it."""

    def refuse(problem: str) -> None:
        if passed_over is None:
            raise InputError(problem)
        passed_over.add(path)

    if passed_over is not None and Path(path.name.removesuffix(".gz")).suffix.lower() not in _SUFFIXES:
        passed_over.add(path)
        return
    source = "standard input" if str(path) == "-" else str(path)
    try:
        with _open(path) as raw:
            stream: IO[bytes] = gzip.GzipFile(fileobj=raw) if _peek(raw, 2) == b"\x1f\x8b" else raw  # type: ignore[assignment]
            yield from _read_stream(stream, source, refuse)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{source}: broken gzip data: {error}") from None
    except OSError as error:
        raise InputError(f"{source}: {describe_os_error(error)}") from None


def _open(path: Path) -> IO[bytes]:
    """A pipe cannot be read twice, so it is read whole."""
    if str(path) == "-":
        return BytesIO(sys.stdin.buffer.read())
    return path.open("rb", buffering=1 << 20) if path.is_file() else BytesIO(path.read_bytes())


def _peek(stream: IO[bytes], size: int) -> bytes:
    position = stream.tell()
    head = stream.read(size)
    stream.seek(position)
    return head


def _read_stream(stream: IO[bytes], source: str, refuse: Callable[[str], None]) -> Iterator[Export | Trajectory]:
    if _is_protobuf(_peek(stream, 4096)):
        yield from _read_protobuf(stream, source)
        return
    if _peek(stream, len(_BYTE_ORDER_MARK)) == _BYTE_ORDER_MARK:
        stream.read(len(_BYTE_ORDER_MARK))
    head = _peek(stream, _HEAD)
    if found := describe_bytes(head):
        refuse(f"{source}: {_refusal(found)}")
        return
    yield from _read_documents(_documents(stream, source, head), refuse)


def read_parsed(document: Document) -> Iterator[Export | Trajectory]:
    """As if it were a file's content."""

    def refuse(problem: str) -> None:
        raise InputError(problem)

    return _read_documents([document], refuse)


def _read_documents(
    documents: Iterable[Document | Export], refuse: Callable[[str], None]
) -> Iterator[Export | Trajectory]:
    for document in _entries(documents):
        if isinstance(document, Export):
            yield document
        elif reader := _format_of(document):
            try:
                yield from reader.read(document)
            except Undecodable as error:
                raise InputError(f"{source_of(document)}: {error}") from None
            except RecursionError:
                raise InputError(f"{source_of(document)}: values are nested too deeply") from None
        elif document.data != {}:
            refuse(f"{source_of(document)}: {_refusal(describe(document.data))}")


def _is_protobuf(head: bytes) -> bool:
    """A bare request opens with a newline byte, as text may. But only protobuf holds control bytes."""
    return head[:1] <= b"\n" and any(byte < 9 or 13 < byte < 27 for byte in head)


def _read_protobuf(stream: IO[bytes], source: str) -> Iterator[Export]:
    if _peek(stream, 1) == b"\n":
        yield from_protobuf(source, "traces", stream.read())
        return
    # The Collector's file exporter puts a four-byte length before each message.
    number = 0
    while header := stream.read(4):
        number += 1
        size = int.from_bytes(header)
        payload = stream.read(size)
        if len(header) < 4 or len(payload) < size:
            raise InputError(f"{source}: message {number}: the file ends before the message does")
        yield from_protobuf(f"{source}: message {number}", "traces", payload)


def _documents(stream: IO[bytes], source: str, head: bytes) -> Iterable[Document | Export]:
    name = source.lower().removesuffix(".gz")
    if name.endswith((".yaml", ".yml")):
        return parse_yaml(stream.read(), source)
    if b'"trace_id": "0x' in head and console.SPAN_OPENING.search(head.decode(errors="replace")):
        found = scan(stream.read().decode(errors="replace"), source, console.OPENING)
        return (document for document in found if console.recognises(document.data))
    if head.lstrip().startswith((b"{", b"[")):
        return json_documents(stream, source)
    text = stream.read()
    try:
        return parse_yaml(text, source)
    except InputError:
        if re.search(rb"(?m)^[- ]*(steps|messages|role):", text):
            raise
        return [Document(source, text[:200].decode(errors="replace"))]  # it was never meant as YAML


def _entries(documents: Iterable[Document | Export]) -> Iterator[Document | Export]:
    """A list is one run or many. A log with a message on each line is one."""
    rest = iter(documents)
    for number, document in enumerate(rest):
        if isinstance(document, Export):
            yield document
        elif not number and document.line and not _format_of(document) and transcript.recognises([document.data]):
            lines = [document, *rest]
            yield Document(document.source, [line.data if isinstance(line, Document) else None for line in lines])
        else:
            yield from [document] if isinstance(document.data, list) and _format_of(document) else document.entries()


def _format_of(document: Document) -> Format | None:
    return next((each for each in FORMATS if each.recognises(document.data)), None)


def _refusal(found: str) -> str:
    return f"not a trace or a trajectory: found {found}. trajeval reads {', '.join(each.NAME for each in FORMATS)}"
