"""Attribute values that hold JSON, and names that frameworks spell in several ways."""

import ast
import contextlib
import re
from typing import Any, Final

import msgspec

from otel_trajeval.dialects.reprs import from_repr
from otel_trajeval.model.content import is_mask
from otel_trajeval.model.memo import Memo

_decode: Final = msgspec.json.Decoder().decode
_MAX_REPR: Final = 100_000
_MAX_NESTING: Final = 64
_WORD: Final = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")


def parsed(value: Any) -> Any:
    """The object or list that a text spells, else the value itself. A mask is None."""
    if not isinstance(value, str) or not value:
        return value
    if value.startswith(("{", "[")):
        try:
            return _decode(value)
        except (msgspec.DecodeError, RecursionError):
            pass
    return None if is_mask(value) else value


def parsed_arguments(value: Any) -> Any:
    """Also reads the Python reprs that some instrumentations record."""
    found = parsed(value)
    if type(found) is str and found.startswith("{'") and len(found) < _MAX_REPR:
        try:
            found = _decode(msgspec.json.encode(ast.literal_eval(found)))
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return found
    return found if _is_shallow(found, _MAX_NESTING) else None


def _is_shallow(value: Any, room: int) -> bool:
    """Checks walk arguments recursively, so deeper ones count as not recorded."""
    if type(value) is dict:
        value = value.values()
    elif type(value) is not list:
        return True
    return room > 0 and all(type(item) is str or _is_shallow(item, room - 1) for item in value)


def decoded(value: Any) -> Any:
    """What a text spells in JSON or as a Python repr, else the value itself."""
    if type(value) is not str:
        return value
    if value.startswith(("{", "[", '"')) or value == "null":
        with contextlib.suppress(msgspec.DecodeError, RecursionError):
            value = _decode(value)
    return from_repr(value) if type(value) is str else value


def as_count(value: Any) -> int | None:
    if value is None:  # the usual case, and an exception is slow
        return None
    try:
        count = value if type(value) is int else int(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return count if 0 <= count < 2**40 else None


def as_name(value: Any) -> str | None:
    return value if type(value) is str and value and not is_mask(value) else None


def _words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name[:256]))


def _key(name: str) -> str:
    return "".join(words(name)) or name[:256]


_WORDS: Final = Memo(_words)
_KEYS: Final = Memo(_key)


def words(name: str) -> tuple[str, ...]:
    return _WORDS.of(name)


def name_key(name: str | None) -> str | None:
    """Equal for names that differ only in case and punctuation."""
    return None if name is None else _KEYS.of(name)


def same_tool(first: str | None, second: str | None) -> bool:
    """Frameworks prefix an MCP tool's name with its server's."""
    if first is None or second is None:
        return False
    if first == second:
        return True
    shorter, longer = words(first), words(second)
    if len(shorter) > len(longer):
        shorter, longer = longer, shorter
    return bool(shorter) and longer[-len(shorter) :] == shorter
