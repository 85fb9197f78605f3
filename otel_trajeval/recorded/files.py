"""Finds files, splits them into documents, and gives each to the format that recognises it."""

import gzip
import json
import sys
import zlib
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import IO

import msgspec

from otel_trajeval.documents import Document, describe_os_error, parse_yaml
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.otlp import Undecodable, otlp_json
from otel_trajeval.recorded.formats import FORMATS
from otel_trajeval.recorded.formats.export import Export, from_protobuf, source_of

_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".pb", ".binpb", ".bin", ".proto", ".otlp"})
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_NOT_A_RUN = 'not a trace or a trajectory: expected "resourceSpans", "batches", "data" or "steps"'


def list_files(paths: Iterable[Path]) -> list[tuple[Path, bool]]:
    """Each file, and whether it was named rather than found in a folder."""
    files: list[tuple[Path, bool]] = []
    for path in paths:
        if path.is_dir():
            found = (file for file in sorted(path.rglob("*")) if file.is_file())
            visible = (file for file in found if not any(part[0] == "." for part in file.relative_to(path).parts))
            files += [
                (file, False) for file in visible if Path(file.name.removesuffix(".gz")).suffix.lower() in _SUFFIXES
            ]
        else:
            files.append((path, True))
    return files


def read_file(path: Path, *, named: bool = True) -> Iterator[Export | Trajectory]:
    """In a file that was not named, documents of other kinds are passed over."""
    source = "standard input" if str(path) == "-" else str(path)
    try:
        with _open(path) as raw:
            stream: IO[bytes] = gzip.GzipFile(fileobj=raw) if _peek(raw, 2) == b"\x1f\x8b" else raw  # type: ignore[assignment]
            yield from _read_stream(stream, source, named)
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


def _read_stream(stream: IO[bytes], source: str, named: bool) -> Iterator[Export | Trajectory]:
    head = _peek(stream, 4096)
    if _is_protobuf(head):
        yield from _read_protobuf(stream, source)
        return
    if head.startswith(_BYTE_ORDER_MARK):
        head = head[len(stream.read(len(_BYTE_ORDER_MARK))) :]
    is_json = head.lstrip().startswith((b"{", b"[")) and not source.lower().removesuffix(".gz").endswith(
        (".yaml", ".yml")
    )
    for document in _json_documents(stream, source) if is_json else parse_yaml(stream.read(), source):
        if isinstance(document, Export):
            yield document
        else:
            is_one = any(each.recognises(document.data) for each in FORMATS)
            for entry in [document] if is_one else document.entries():
                yield from _interpret(entry, named)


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


def _json_documents(stream: IO[bytes], source: str) -> Iterator[Document | Export]:
    """One a line when the first line is whole JSON, else the file is one."""
    start = stream.tell()
    is_first = True
    for number, line in enumerate(stream, 1):
        if payload := otlp_json.usual_traces(line):
            is_first = False
            yield from_protobuf(f"{source}:{number}", "traces", payload)
        elif line.strip():
            try:
                data = otlp_json.parse_json(line)
            except msgspec.DecodeError as error:
                if is_first:
                    break
                raise InputError(f"{source}:{number}: {_not_json(error)}") from None
            is_first = False
            yield Document(source, data, line=number)
    else:
        return
    stream.seek(start)
    whole = stream.read()
    try:
        data = otlp_json.parse_json(whole)
    except msgspec.DecodeError as error:
        raise InputError(_locate(whole, source, error)) from None
    yield Document(source, data, text=whole)


def _locate(data: bytes, source: str, error: msgspec.DecodeError) -> str:
    """msgspec gives a byte offset at best. The standard parser gives the line."""
    try:
        # It would let NaN pass, and blame whatever follows.
        json.loads(data.decode(errors="replace").replace("NaN", "?aN").replace("Infinity", "?nfinity"))
    except json.JSONDecodeError as located:
        return f"{source}:{located.lineno}: not valid JSON: {located.msg.removesuffix(' at')} at column {located.colno}"
    except (RecursionError, ValueError):
        pass
    return f"{source}: {_not_json(error)}"


def _not_json(error: msgspec.DecodeError) -> str:
    return f"not valid JSON: {str(error).removeprefix('JSON is malformed: ')}"


def _interpret(document: Document, named: bool) -> Iterator[Export | Trajectory]:
    reader = next((each for each in FORMATS if each.recognises(document.data)), None)
    if reader:
        try:
            yield from reader.read(document)
        except Undecodable as error:
            raise InputError(f"{source_of(document)}: {error}") from None
    elif named and document.data != {}:
        raise InputError(document.problem((), _NOT_A_RUN))
