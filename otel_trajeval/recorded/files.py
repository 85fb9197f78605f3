"""Reads every format of recorded run, as export requests or as ready trajectories."""

import gzip
import json
import sys
import zlib
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec import Struct

from otel_trajeval.documents import Document, describe_os_error, parse_yaml
from otel_trajeval.documents.trajectories import read_trajectory
from otel_trajeval.goldens import Golden
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.otlp import Batch, Signal, Undecodable, jaeger, otlp_json, split

_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".pb", ".binpb", ".bin", ".proto", ".otlp"})
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_NOT_A_RUN = 'not a trace or a trajectory: expected "resourceSpans", "batches", "data" or "steps"'


class Export(Struct):
    """One OTLP request."""

    source: str
    signal: Signal
    payload: bytes
    batch: Batch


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
            for entry in document.entries():
                yield from _interpret(entry, named)


def _is_protobuf(head: bytes) -> bool:
    """A bare request opens with a newline byte, as text may. But only protobuf holds control bytes."""
    return head[:1] <= b"\n" and any(byte < 9 or 13 < byte < 27 for byte in head)


def _read_protobuf(stream: IO[bytes], source: str) -> Iterator[Export]:
    if _peek(stream, 1) == b"\n":
        yield _export(source, "traces", stream.read())
        return
    # The Collector's file exporter puts a four-byte length before each message.
    number = 0
    while header := stream.read(4):
        number += 1
        size = int.from_bytes(header)
        payload = stream.read(size)
        if len(header) < 4 or len(payload) < size:
            raise InputError(f"{source}: message {number}: the file ends before the message does")
        yield _export(f"{source}: message {number}", "traces", payload)


def _json_documents(stream: IO[bytes], source: str) -> Iterator[Document | Export]:
    """One a line when the first line is whole JSON, else the file is one."""
    start = stream.tell()
    is_first = True
    for number, line in enumerate(stream, 1):
        if payload := otlp_json.usual_traces(line):
            is_first = False
            yield _export(f"{source}:{number}", "traces", payload)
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
    data: dict[str, Any] = document.data if isinstance(document.data, dict) else {}
    source = f"{document.source}:{document.line}" if document.line else document.source
    try:
        if signal := otlp_json.signal_of(data):
            yield _export(source, signal, otlp_json.to_protobuf(signal, data))
        elif "steps" in data:
            kind = Golden if data.keys() & {"expect", "version"} else Trajectory
            yield read_trajectory(document, kind, omitted_args={})
        elif "spans" in data or _lists_traces(data.get("data"), named):
            for trace in data["data"] if "spans" not in data else [data]:
                yield _export(source, "traces", otlp_json.to_protobuf("traces", jaeger.to_otlp_json(trace)))
        elif isinstance(data.get("trace"), dict):  # Tempo's second API
            yield from _interpret(Document(document.source, data["trace"], line=document.line), named)
        # The Collector writes metrics to the same file as traces when one exporter has both pipelines.
        elif named and document.data != {} and "resourceMetrics" not in data:
            raise InputError(document.problem((), _NOT_A_RUN))
    except Undecodable as error:
        raise InputError(f"{source}: {error}") from None


def _lists_traces(value: Any, named: bool) -> bool:
    return isinstance(value, list) and (named or any(isinstance(item, dict) and "spans" in item for item in value))


def _export(source: str, signal: Signal, payload: bytes) -> Export:
    try:
        return Export(source, signal, payload, split(signal, payload))
    except Undecodable as error:
        raise InputError(f"{source}: {error}") from None
