"""Splits JSON text into its documents."""

import json
import re
from collections.abc import Iterator
from typing import IO

import msgspec

from otel_trajeval.documents import Document
from otel_trajeval.model import InputError
from otel_trajeval.otlp import otlp_json
from otel_trajeval.recorded.formats.export import Export, from_protobuf

_ANYTHING = re.compile(r"\S")
_NOT_FINITE = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|NaN|-?Infinity')  # Python writes these, and JSON has none


def json_documents(stream: IO[bytes], source: str) -> Iterator[Document | Export]:
    """One a line when the first line is whole JSON. Else the file is one, or several as `jq` prints them."""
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
    except msgspec.DecodeError:
        text = whole.decode(errors="replace")
        # This pass only finds the first mistake. The standard parser would let NaN pass, and blame whatever follows.
        for _ in scan(text.replace("NaN", "?aN").replace("Infinity", "?nfinity"), source):
            pass
        yield from scan(text, source)
    else:
        yield Document(source, data, text=whole)


def scan(text: str, source: str, opening: re.Pattern[str] = _ANYTHING) -> Iterator[Document]:
    """The value at each opening. The standard parser is slower than msgspec, but says where a value ends or breaks."""
    decode, end, counted, line = json.JSONDecoder().raw_decode, 0, 0, 1
    while found := opening.search(text, end):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        try:
            _, end = decode(text, counted)
            data = otlp_json.parse_json(_NOT_FINITE.sub(lambda each: each[1] or "null", text[counted:end]).encode())
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            cause += ": JSON has no NaN or Infinity" * text.startswith(("?aN", "?nfinity", "-?nfinity"), error.pos)
            raise InputError(f"{source}:{error.lineno}: not valid JSON: {cause}") from None
        except (RecursionError, ValueError) as error:
            raise InputError(f"{source}:{line}: {_not_json(error)}") from None
        yield Document(source, data, line=line)


def _not_json(error: Exception) -> str:
    return f"not valid JSON: {str(error).removeprefix('JSON is malformed: ')}"
