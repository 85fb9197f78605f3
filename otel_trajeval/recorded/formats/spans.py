"""Writes spans that a format keeps as plain values as OTLP JSON."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

import msgspec

from otel_trajeval.otlp import Undecodable

T = TypeVar("T")

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def convert(data: Any, kind: type[T], what: str) -> T:
    try:
        return msgspec.convert(data, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Undecodable(f"not a valid {what}: {error}") from None


def group(span: dict[str, Any], resource: Mapping[str, Any], scope: str = "") -> dict[str, Any]:
    """An entry of `resourceSpans`."""
    return {
        "resource": {"attributes": pairs(resource)},
        "scopeSpans": [{"scope": {"name": scope}, "spans": [span]}],
    }


def event(name: str, time: str | float | None, attributes: Mapping[str, Any] | None) -> dict[str, Any]:
    return {"name": name, "timeUnixNano": nanoseconds(time), "attributes": pairs(attributes)}


def pairs(attributes: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    return [{"key": key, "value": typed(item)} for key, item in (attributes or {}).items() if item is not None]


def typed(value: Any) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return {"intValue": value}
    if isinstance(value, float):
        return {"doubleValue": value}
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return {} if value is None else {"stringValue": str(value)}


def flattened(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Objects, and lists of objects, as the dotted keys that they were made from."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, item in value.items():
            yield from flattened(item, f"{key}.{name}" if key else str(name))
    elif value is not None:
        yield key, value


def nanoseconds(time: str | float | None) -> int:
    """From ISO 8601, which is UTC unless it says otherwise, or from Unix time in any of the usual units."""
    if not isinstance(time, str):
        return next((int(time * unit) for unit in (10**9, 10**6, 10**3, 1) if time and 0 < time * unit < 2**63), 0)
    try:
        moment = datetime.fromisoformat(time)
    except ValueError:
        raise Undecodable(f"the time {time[:40]!r} is not in ISO 8601") from None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
