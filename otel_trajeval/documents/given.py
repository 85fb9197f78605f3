"""Values that a Python caller gives in place of files."""

from collections.abc import Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import msgspec

from otel_trajeval.documents.document import Document
from otel_trajeval.model import InputError

_MAX_PATH = 4096


def wrong_type(name: str, expected: str, value: object) -> InputError:
    return InputError(f"{name}: expected {expected}, got {type(value).__name__}")


def path_from(value: object, name: str, expected: str = "a path") -> Path:
    if not isinstance(value, str | PathLike) or not isinstance(text := fspath(value), str):
        raise wrong_type(name, expected, value)
    # The error of a missing file would quote all of it.
    if not text or "\0" in text or "\n" in text or len(text) > _MAX_PATH or text.startswith(('{"', "[{")):
        raise InputError(f"{name}: a string is read as a path, and this is not one; parse JSON or YAML text first")
    return Path(text)


def document_from(value: object, name: str) -> Document:
    """A copy in JSON's types, since readers change what they are given."""
    try:
        return Document(name, msgspec.json.decode(msgspec.json.encode(value, enc_hook=plain)))
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{name}: cannot be read as JSON data: {error}") from None


def plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, PathLike):
        return fspath(value)
    if hasattr(value, "model_dump"):  # the messages of OpenAI's and Anthropic's SDKs, and of LangChain
        return value.model_dump(exclude_none=True)
    if as_list := list_method(value):
        return as_list()
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def list_method(value: object) -> Any:
    """Of the values that a data frame holds: numpy's, or a Polars series."""
    return getattr(value, "tolist", None) or getattr(value, "to_list", None)
