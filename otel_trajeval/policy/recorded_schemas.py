"""Reads a tool's schema as its provider wrote it: JSON Schema of any draft, OpenAPI's, or Gemini's.

The result is of draft 2020-12. What cannot be run is left out, so it may allow more than the original, and never less.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import msgspec

from otel_trajeval.policy.schemas import Schema, TooComplex, resolve

_Object = dict[str, Any]
_NUMBERS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
    *("minItems", "maxItems", "minContains", "maxContains", "minProperties", "maxProperties"),
)
_ASSERTIONS = (*_NUMBERS, "type", "enum", "const", "pattern", "format", "required", "uniqueItems", "dependentRequired")
_ONE_SCHEMA = (
    *("items", "contains", "additionalProperties", "propertyNames", "unevaluatedProperties", "unevaluatedItems"),
    *("not", "if", "then", "else"),
)
_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_MAPPINGS = ("properties", "patternProperties", "dependentSchemas")
_RESTRICT_NULL = ("$ref", "allOf", "anyOf", "oneOf", "not", "if", "const")
_SPELLINGS = {
    re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", keyword): keyword
    for keyword in (*_ASSERTIONS, *_ONE_SCHEMA, *_LISTS, *_MAPPINGS)
} | {"type_": "type", "ref": "$ref", "x-nullable": "nullable"}
_OLD_DRAFT = re.compile(r"/draft-0\d/")


@lru_cache(1024)
def recorded_schema(text: str) -> Schema | None:
    """None when none of it is usable, which is no fault of the run."""
    try:
        written = msgspec.json.decode(text)
        if not isinstance(written, dict):
            return None
        try:
            return _Translation(written, lambda _: True).schema()
        except ValueError:
            return _Translation(written, _compiles).schema()
    except (ValueError, RecursionError):
        return None


def _compiles(schema: _Object) -> bool:
    try:
        Schema(schema)
    except ValueError:
        return False
    return True


class _Translation:
    def __init__(self, root: _Object, is_usable: Callable[[_Object], bool]) -> None:
        self._root, self._is_usable = root, is_usable
        self._is_old = _OLD_DRAFT.search(str(root.get("$schema"))) is not None
        self._losses = 0  # how often something was left out; a part during which it grew allows too much
        self._definitions: _Object = {}
        self._references: dict[int, tuple[str, bool]] = {}  # by the target's id: its new name, and whether it is whole

    def schema(self) -> Schema:
        root = self._translate(self._root)
        return Schema(root | {"$defs": self._definitions}, checks_formats=self._is_old)

    def _translate(self, written: Any) -> Any:
        if not isinstance(written, dict):
            self._losses += not isinstance(written, bool)
            return written is not False
        result: _Object = {}
        source, before = _modern(written), self._losses
        if self._is_old and "$ref" in source:
            source = {key: source[key] for key in ("$ref", "nullable") if key in source}
        loose = set()
        for keyword, value in source.items():
            losses = self._losses
            result |= self._keyword(keyword, value)
            if self._losses > losses:
                loose.add(keyword)
        if self._losses > before:
            _loosen(result, loose)
        return _or_null(result) if source.get("nullable") is True else result

    def _keyword(self, keyword: str, value: Any) -> _Object:
        if keyword == "pattern" and isinstance(value, str) and "\\w" in value:
            # In Python, where many schemas come from, this class holds the letters of every script.
            value = rf"{value}|[^\x00-\x7f]"
            self._losses += 1
        if keyword in _ASSERTIONS and self._is_usable({keyword: value}):
            return {keyword: value}
        if keyword in _ONE_SCHEMA:
            return {keyword: self._translate(value)}
        if keyword in _LISTS and isinstance(value, list):
            return {keyword: [*map(self._translate, value)]}
        if keyword in _MAPPINGS and isinstance(value, dict):
            keys = [key for key in value if keyword != "patternProperties" or self._is_usable({"pattern": key})]
            self._losses += len(value) - len(keys)
            return {keyword: {key: self._translate(value[key]) for key in keys}}
        if keyword == "$ref" and (name := self._define(value)):
            return {keyword: f"#/$defs/{name}"}
        self._losses += keyword in (*_ASSERTIONS, *_LISTS, *_MAPPINGS, "$ref", "$dynamicRef", "$recursiveRef")
        return {}

    def _define(self, reference: Any) -> str | None:
        """Translation moves parts, so each target gets a definition of its own."""
        try:
            target = resolve(self._root, reference)
        except TooComplex:
            return None
        if target is None:
            return None
        if id(target) in self._references:
            name, is_whole = self._references[id(target)]
            self._losses += not is_whole
            return name
        name, before = str(len(self._references)), self._losses
        self._references[id(target)] = name, False  # not known while it refers to itself
        self._definitions[name] = self._translate(target)
        self._references[id(target)] = name, self._losses == before
        return name


def _modern(written: _Object) -> _Object:
    """One level of a schema, in the keywords of draft 2020-12."""
    # Gemini's SDKs also write the fields that are not set: as null, as an empty list, or as a limit of "0".
    schema = {
        _SPELLINGS.get(key, key): value
        for key, value in written.items()
        if key == "const" or not (value in (None, []) or (value == "0" and key.endswith(("tems", "ength", "ties"))))
    }
    if written.get("default", ...) is None and "nullable" not in written:
        schema["nullable"] = True  # a span may show the defaults among the arguments
    if "type" in schema:
        types = schema.pop("type")
        names = [str(name).lower().removeprefix("type.") for name in (types if isinstance(types, list) else [types])]
        if "type_unspecified" not in names:
            schema["type"] = [*dict.fromkeys(names)] if len(names) > 1 else names[0]
    schema |= {keyword: _number(schema[keyword]) for keyword in _NUMBERS if keyword in schema}
    if schema.get("type") in ("integer", "number") and isinstance(schema.get("enum"), list):
        schema["enum"] = [*map(_number, schema["enum"])]
    if isinstance(schema.get("required"), list):
        schema["required"] = [*dict.fromkeys(map(str, schema["required"]))]
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if isinstance(schema.get("items"), list):
        schema["prefixItems"], schema["items"] = schema["items"], schema.get("additionalItems", True)
    if isinstance(needs := schema.get("dependencies"), dict):
        schema["dependentSchemas"] = {
            key: {"required": need} if isinstance(need, list) else need for key, need in needs.items()
        }
    return schema


def _number(value: Any) -> Any:
    """Protobuf's JSON writes 64-bit integers as strings."""
    try:
        return msgspec.json.decode(value, type=int | float) if isinstance(value, str) else value
    except msgspec.DecodeError:
        return value


def _loosen(schema: _Object, loose: set[str]) -> None:
    """Takes out the keywords that would allow less, now that those in `loose` allow more."""
    if "oneOf" in loose and "oneOf" in schema:
        schema["allOf"] = [*schema.get("allOf", ()), {"anyOf": schema.pop("oneOf")}]
    dependents = {
        "not": ["not"],
        "if": ["if", "then", "else"],
        "contains": ["maxContains"],
        "properties": [] if "properties" in schema else ["additionalProperties"],
        "patternProperties": ["additionalProperties"],
        "prefixItems": [] if "prefixItems" in schema else ["items"],
    }
    for keyword in (
        "unevaluatedProperties",
        "unevaluatedItems",
        *(k for one in loose for k in dependents.get(one, ())),
    ):
        schema.pop(keyword, None)


def _or_null(schema: _Object) -> _Object:
    if any(keyword in schema for keyword in _RESTRICT_NULL):
        return {"anyOf": [schema, {"type": "null"}]}
    for keyword, null in (("type", "null"), ("enum", None)):
        allowed = schema.get(keyword, [null])
        allowed = allowed if isinstance(allowed, list) else [allowed]
        if null not in allowed:
            schema[keyword] = [*allowed, null]
    return schema
