"""Python values as OTLP's protobuf attributes."""

from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList


def key_values(attributes: Mapping[Any, Any]) -> list[KeyValue]:
    return [KeyValue(key=_utf8(key), value=any_value(value)) for key, value in attributes.items()]


def any_value(value: Any) -> AnyValue:
    """What OTLP has no type for becomes text."""
    match value:
        case None:
            return AnyValue()
        case str():
            return AnyValue(string_value=_utf8(value))
        case bool():
            return AnyValue(bool_value=value)
        case int() if -(2**63) <= value < 2**63:
            return AnyValue(int_value=value)
        case float():
            return AnyValue(double_value=value)
        case bytes():
            return AnyValue(bytes_value=value)
        case Mapping():
            return AnyValue(kvlist_value=KeyValueList(values=key_values(value)))
        case Sequence():
            return AnyValue(array_value=ArrayValue(values=map(any_value, value)))
    return any_value(str(value))


def _utf8(value: Any) -> str:
    """protobuf refuses half of a surrogate pair, which cut text can end in."""
    return (value if isinstance(value, str) else str(value)).encode(errors="replace").decode()
