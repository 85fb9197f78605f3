"""Finds the values that a name gives away in a call's arguments, or in any other JSON value."""

from typing import Any, Final

from otel_trajeval.redaction.labels import CONTAINERS, argument_fits, is_words, kind_of, label_of
from otel_trajeval.redaction.values import is_secret_within

Named = dict[str, str]  # the kind of each value

_NAME_FIELDS: Final = frozenset("name key field header selector label type id parameterkey element".split())  # noqa: SIM905
_VALUE_FIELDS: Final = frozenset("value text parametervalue".split())  # noqa: SIM905


def named_values(value: Any, key: str) -> Named:
    named: Named = {}
    _collect(value, key, None, named)
    return named


def _collect(value: Any, key: str, outer: str | None, named: Named) -> None:
    """`outer` is the label of an object that holds the value, such as `credentials`."""
    label = label_of(key) if key else None
    if type(value) is dict:
        outer = label if label in CONTAINERS else outer
        paired: str | None = None
        for field, item in value.items():
            name = str(field)
            if name.lower() in _VALUE_FIELDS:
                paired = _name_of_value(value) or "" if paired is None else paired
                name = paired or name
            _collect(item, name, outer, named)
    elif type(value) is list:
        for index, item in enumerate(value):
            _collect(item, (_name_before(value, index) if index else None) or key, outer, named)
    elif type(value) is str or type(value) is int:
        if label and argument_fits(key, label, str(value)):
            named[str(value)] = kind_of(label)
        elif outer and type(value) is str and is_secret_within(outer, key, value):
            named[value] = "secret"


def _name_of_value(record: dict[Any, Any]) -> str | None:
    """As in `{"name": "token", "value": …}`."""
    for field, name in record.items():
        if type(name) is str and str(field).lower() in _NAME_FIELDS and label_of(name):
            return name
    return None


def _name_before(items: list[Any], index: int) -> str | None:
    """As in `["--token", …]` and `["Cookie", …]`. A list of field names is no pair."""
    name, value = items[index - 1], items[index]
    if type(name) is not str or type(value) is not str or " " in name or "=" in name or value.startswith("-"):
        return None
    is_pair = name.startswith("-") or (len(items) == 2 and not is_words(value[:200]))
    return name if is_pair and label_of(name) else None
