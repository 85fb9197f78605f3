"""Looks up a vocabulary's keys on a span."""

from fnmatch import fnmatchcase
from typing import Any

from otel_trajeval.dialects.reprs import from_repr
from otel_trajeval.dialects.values import decoded
from otel_trajeval.dialects.vocabularies.vocabulary import SCOPE, SPAN_NAME
from otel_trajeval.otlp import Span


def look_up(span: Span, key: str, derived: dict[str, Any]) -> Any:
    """`derived` outranks the span's own attributes, and keeps what was decoded."""
    if derived and key in derived:
        return derived[key]
    if "#" not in key:
        return span.name if key == SPAN_NAME else span.scope if key == SCOPE else span.value(key)
    attribute, _, path = key.partition("#")
    whole = attribute + "#"
    if whole not in derived:
        derived[whole] = decoded(look_up(span, attribute, derived))
    value = derived[whole]
    for step in path.split(".") if path else ():
        value = decoded(value)
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    # JSON has no place for an object, so some emitters list the repr of each.
    return [from_repr(item) if type(item) is str else item for item in value] if type(value) is list else value


def as_key_text(value: Any) -> str | None:
    if type(value) is str:
        return value or None
    return None if value is None else str(value).lower() if type(value) is bool else str(value)


def holds(span: Span, key: str, glob: str, derived: dict[str, Any]) -> bool:
    text = as_key_text(look_up(span, key, derived))
    return text is not None and (text == glob or glob == "*" or fnmatchcase(text, glob))
