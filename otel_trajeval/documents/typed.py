"""Converts parsed data to structs. msgspec alone stops at the first mistake; this reports all of them."""

import difflib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from otel_trajeval.documents.document import Document, Place
from otel_trajeval.documents.units import Secret
from otel_trajeval.model import InputError

T = TypeVar("T")

_INVALID: Any = object()
_SHAPES: dict[Any, str] = {dict: "a mapping", list: "a list"}


class Checker:
    """Collects one document's mistakes. A mistaken value falls back to its default, so that checking can go on."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.problems: list[str] = []

    def report(self, place: Place, message: str) -> None:
        self.problems.append(self.document.problem(place, message))

    def report_unknown(self, place: Place, what: str, name: object, known: Iterable[str]) -> None:
        self.report(place, unknown_name(what, name, known))

    def finish(self) -> None:
        if self.problems:
            raise InputError(*self.problems)

    def convert(self, value: Any, kind: type[T], place: Place = ()) -> T | None:
        """None when the value is too broken to build."""
        result = self._convert(value, kind, place)
        return None if result is _INVALID else result

    def require(self, kind: type[T]) -> T:
        """The whole document, or `InputError`."""
        result = self._convert(self.document.data, kind, ())
        self.finish()
        return result  # type: ignore[no-any-return]

    def _convert(self, value: Any, kind: Any, place: Place) -> Any:
        if kind is Any:
            return value
        origin = get_origin(kind)
        if origin in (Union, UnionType):
            return self._union(value, get_args(kind), place)
        shape = _shape_of(kind)
        if shape is None:
            return self._scalar(value, kind, place)
        if value is None:
            value = shape()  # a bare `grpc:` means the defaults, as in the Collector
        if not isinstance(value, shape):
            shown = "one value" if _holds_secret(kind) and type(value) not in _SHAPES else _describe(value)
            self.report(place, f"expected {_SHAPES[shape]}, got {shown}")
            return _INVALID
        if origin is None:
            return self._struct(value, kind, place)
        entries = enumerate(value) if isinstance(value, list) else value.items()
        items = {key: self._convert(item, get_args(kind)[-1], (*place, key)) for key, item in entries}
        valid = {key: item for key, item in items.items() if item is not _INVALID}
        return list(valid.values()) if shape is list else valid

    def _union(self, value: Any, options: tuple[Any, ...], place: Place) -> Any:
        real = [option for option in options if option is not NoneType]
        if value is None and NoneType in options and not any(map(_is_struct, real)):
            return None
        shape = type(value) if type(value) in _SHAPES else None
        return self._convert(value, next((option for option in real if _shape_of(option) is shape), real[0]), place)

    def _struct(self, value: dict[str, Any], kind: Any, place: Place) -> Any:
        fields = _fields(kind)
        values = {}
        broken = False
        for key, item in value.items():
            if key not in fields:
                self.report_unknown((*place, key), "key", key, fields)
            elif (converted := self._convert(item, fields[key].type, (*place, key))) is not _INVALID:
                values[fields[key].name] = converted
        for key, field in fields.items():
            if field.required and field.name not in values:
                broken = True
                if key not in value:
                    self.report(place, f"missing key {key!r}")
        try:
            return _INVALID if broken else kind(**values)
        except ValueError as error:  # from __post_init__
            self.report(place, str(error))
            return _INVALID

    def _scalar(self, value: Any, kind: Any, place: Place) -> Any:
        if get_origin(kind) is Literal:
            spelt = "off" if value is False else value
            for option in get_args(kind):
                if spelt == option and type(spelt) is type(option):
                    return option
            self.report_unknown(place, "value", value, map(str, get_args(kind)))
            return _INVALID
        try:
            if kind is Path:
                return Path(self.document.source).parent / Path(msgspec.convert(value, str)).expanduser()
            if hasattr(kind, "parse"):
                return kind.parse(value)
            if kind is str and type(value) in (int, float):
                return str(value)
            return msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            expected = str(error).replace("`", "").partition(", got")[0]
            self.report(place, f"{expected[0].lower()}{expected[1:]}, got {_describe(value)}")
        except ValueError as error:
            self.report(place, str(error))
        return _INVALID


def unknown_name(what: str, name: object, known: Iterable[str]) -> str:
    names = sorted(known)
    close = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {close[0]!r}?" if close else f"expected one of: {', '.join(names)}"
    return f"unknown {what} {name!r}; {hint}" if names else f"unknown {what} {name!r}"


@cache
def _fields(kind: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(kind)}


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


def _holds_secret(kind: Any) -> bool:
    """Whether a value typed in place of this shape may well be a secret."""
    parts = [field.type for field in _fields(kind).values()] if _is_struct(kind) else [kind]
    return any(Secret in (part, *get_args(part)) for part in parts)


def _shape_of(kind: Any) -> Any:
    origin = get_origin(kind)
    return dict if _is_struct(kind) else origin if origin in _SHAPES else None


def _describe(value: Any) -> str:
    return "nothing" if value is None else _SHAPES.get(type(value)) or repr(value)[:60]
