"""JSON Schemas that validate in bounded time and fetch nothing."""

from collections.abc import Iterator
from typing import Any, NoReturn, Self
from urllib.parse import unquote

import msgspec

_MAX_WORK = 100_000  # subschemas applied to one value
_MAX_CHAIN = 200
_SAME_VALUE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_INNER_VALUES = (
    "items",
    "contains",
    "additionalProperties",
    "unevaluatedProperties",
    "unevaluatedItems",
    "additionalItems",
)


class TooComplex(Exception):
    pass


class Schema:
    def __init__(self, schema: Any, *, checks_formats: bool | None = None) -> None:
        """Raises `ValueError`. By default its draft says whether `format` is checked."""
        import jsonschema_rs

        self.definition = schema
        self._has_refs = b'ef"' in msgspec.json.encode(schema)
        self._work: dict[tuple[int, int], int] = {}
        try:
            self._bound_work(2)
            # The linear-time engine has no look-around and no back-references.
            self._validator = jsonschema_rs.validator_for(
                schema,
                retriever=_never_fetch,
                mask="the value",
                validate_formats=checks_formats,
                pattern_options=jsonschema_rs.RegexOptions(),
            )
        except TooComplex as error:
            raise ValueError(f"not a usable JSON Schema: {error}") from None
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            place = "/".join(map(str, getattr(error, "instance_path", ())))
            raise ValueError(
                f"not a valid JSON Schema{f' at {place}' * bool(place)}: {str(error).splitlines()[0]}"
            ) from None

    @classmethod
    def parse(cls, value: Any) -> Self:
        if not isinstance(value, dict):
            raise ValueError("expected a JSON Schema, as a mapping")
        return cls(value)

    def faults(self, args: dict[str, Any]) -> Iterator[tuple[list[str | int], str]]:
        """Each as the path of a value, and what is wrong with it. Raises `TooComplex`."""
        if self._has_refs:
            self._bound_work(_depth(args))
        if not self._validator.is_valid(args):
            yield from ((error.instance_path, error.message) for error in self._validator.iter_errors(args))

    def may_be_empty(self, key: str) -> bool:
        """Whether the argument is optional, or nullable."""
        declared = self.definition.get("properties", {}).get(key)
        return key not in self.definition.get("required", ()) or b'"null"' in msgspec.json.encode(declared)

    def _bound_work(self, depth: int) -> None:
        """References can make a small schema apply exponentially many subschemas."""
        if self._has_refs and self._work_of(self.definition, depth, 0) > _MAX_WORK:
            raise TooComplex("its references expand to too many schemas")

    def _work_of(self, schema: Any, depth: int, chain: int) -> int:
        if isinstance(schema, list):
            return sum(self._work_of(item, depth, chain) for item in schema)
        if not isinstance(schema, dict) or depth < 0:
            return 0
        if chain > _MAX_CHAIN:
            raise TooComplex("its references form a cycle")
        if (id(schema), depth) not in self._work:
            if "$dynamicRef" in schema or "$recursiveRef" in schema:
                raise TooComplex("dynamic references are not supported")
            same = [*map(schema.get, _SAME_VALUE), *_values(schema, "dependentSchemas", "dependencies")]
            same.append(resolve(self.definition, schema["$ref"]) if "$ref" in schema else None)
            inner = [*map(schema.get, _INNER_VALUES), *_values(schema, "patternProperties")]
            one_of = (
                self._work_of(item, depth - 1, chain + 1) for item in _values(schema, "properties", "prefixItems")
            )
            self._work[id(schema), depth] = (
                1
                + self._work_of(same, depth, chain + 1)
                + self._work_of(inner, depth - 1, chain + 1)
                + max(one_of, default=0)
            )
        return self._work[id(schema), depth]


def resolve(schema: Any, reference: Any) -> Any:
    """None when nothing is there. Raises `TooComplex`."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        raise TooComplex(f"$ref may only point within the schema, as #/$defs/name does, not to {reference!r}")
    for part in unquote(reference).split("/")[1:]:
        entries = {str(index): item for index, item in enumerate(schema)} if isinstance(schema, list) else schema
        schema = entries.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(entries, dict) else None
    return schema


def _never_fetch(uri: str) -> NoReturn:
    raise ValueError(f"{uri} is outside the schema")


def _values(schema: dict[str, Any], *keywords: str) -> list[Any]:
    groups = (group.values() if isinstance(group, dict) else group for group in map(schema.get, keywords))
    return [item for group in groups if group and not isinstance(group, int | float) for item in group]


def _depth(value: Any) -> int:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return max((1 + _depth(item) for item in items), default=0)
