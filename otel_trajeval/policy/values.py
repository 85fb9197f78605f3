"""The values of an expression, some of which are known only in part, and what can be decided of them."""

import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import datetime, timedelta
from math import inf
from typing import Any, NamedTuple

UNREADABLE = "cannot be read"  # in the cause, when a value is there and a helper can make nothing of it
_CUT = "it reads a text whose end was cut off"


class Undecided(Exception):
    """The expression failed on this run."""


class Cut(str):
    """The beginning of a text."""


class Masked(dict[str, Any]):
    """A mapping without the entries whose values were masked."""

    hidden: list[str]


class Between(NamedTuple):
    """A count that lies within these bounds."""

    low: float
    high: float
    why: str


class AtLeast(NamedTuple):
    """A list that has these items, and may have so many more."""

    items: list[Any]
    more: float
    why: str


class _Nothing:
    """The result of a call that failed. Whatever is computed from it is nothing too, which is false and equals null."""


NOTHING = _Nothing()


class Failure(dict[str, Any]):
    """The object that a failed call returned. What it lacks was never there to be recorded."""

    def __missing__(self, key: str) -> Any:
        return NOTHING


TYPES: dict[type, str] = {
    **dict.fromkeys((type(None), _Nothing), "null_type"),
    **dict.fromkeys((int, Between), "int"),
    **dict.fromkeys((str, Cut), "string"),
    **dict.fromkeys((list, AtLeast), "list"),
    bool: "bool",
    float: "double",
    bytes: "bytes",
    datetime: "google.protobuf.Timestamp",
    timedelta: "google.protobuf.Duration",
}
ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "_<_": operator.lt, "_<=_": operator.le, "_>_": operator.gt, "_>=_": operator.ge
}  # fmt: skip
# Values of one family can be put in order.
FAMILIES: dict[type, type] = {int: float, **{kind: kind for kind in (float, str, bytes, bool, datetime, timedelta)}}


def type_of(value: Any) -> str:
    return TYPES.get(type(value), "map")


def misfit(function: str, *values: Any) -> Undecided:
    """Not with the values, which may be secret."""
    return Undecided(f"{function.strip('_@')} does not take {' and '.join(map(type_of, values))}")


def between(low: float, high: float, why: str) -> float | Between:
    return low if low == high else Between(low, high, why)


def truth(value: Any) -> bool:
    if value is True or value is False:
        return value
    if value is NOTHING:
        return False
    raise Undecided("its value is not true or false")


def any_of(test: Callable[[Any], Any], items: Iterable[Any], why_more: str = "") -> bool:
    """One true outcome settles it, whatever is unknown of the others."""
    why = ""
    for item in items:
        try:
            if (outcome := test(item)) is not False and truth(outcome):
                return True
        except Undecided as error:
            why = why or str(error)
    if why or why_more:
        raise Undecided(why or why_more)
    return False


def items_of(value: Any) -> AtLeast:
    """What a loop goes over."""
    if type(value) is AtLeast:
        return value
    if type(value) is Masked:
        return AtLeast([*value, *value.hidden], 0, "")
    if type(value) is list or isinstance(value, Mapping):
        return AtLeast(value if type(value) is list else [*value], 0, "")
    if value is NOTHING:
        return AtLeast([], 0, "")
    raise misfit("a loop", value)


def whole(value: Any) -> Any:
    """As plain data. Raises `Undecided` if a part of it is not known."""
    kind = type(value)
    if kind in FAMILIES or value is None:
        return value
    if kind is list:
        return [whole(item) for item in value]
    if kind is Masked:
        raise Undecided("it reads a value that was masked")
    if kind is Cut or kind is Between or kind is AtLeast:
        raise Undecided(_CUT if kind is Cut else value.why)
    return None if value is NOTHING else {key: whole(item) for key, item in value.items()}


def as_key(value: Any) -> Hashable:
    """Equal for equal values: 1 equals 1.0, and true is not 1. Raises `Undecided`."""
    if type(value) is str:
        return value
    value = whole(value)
    if type(value) is dict:
        return "map", *sorted(((as_key(key), as_key(item)) for key, item in value.items()), key=repr)
    if type(value) is list:
        return "list", *map(as_key, value)
    return ("bool", value) if type(value) is bool else int(value) if type(value) is float and value % 1 == 0 else value


def equal(left: Any, right: Any) -> bool:
    if type(left) is str and type(right) is str:
        return left == right
    for one, other in ((left, right), (right, left)):
        if type(one) is Cut:
            if isinstance(other, str) and (other.startswith(one) or (type(other) is Cut and one.startswith(other))):
                raise Undecided(_CUT)
            return False
        if type(one) is Between and FAMILIES.get(type(other)) is float and not one.low <= other <= one.high:
            return False
        if other is None:
            return one is None or one is NOTHING
    return as_key(left) == as_key(right)


def in_order(function: str, left: Any, right: Any) -> bool:
    family = FAMILIES.get(type(left))
    if family is not None and family is FAMILIES.get(type(right)):
        return ORDERS[function](left, right)
    if left is NOTHING or right is NOTHING:
        return False
    if Between in (type(left), type(right)):
        ours, theirs = ((one.low, one.high) if type(one) is Between else (one,) for one in (left, right))
        if len(outcomes := {in_order(function, one, other) for one in ours for other in theirs}) == 1:
            return outcomes.pop()
    raise misfit(function, whole(left), whole(right))


def is_in(item: Any, container: Any) -> bool:
    if type(item) is str and type(container) in (list, dict) and item in container:
        return True
    items, more, why = items_of(container)
    return any_of(lambda other: equal(item, other), items, why if more else "")


def size(value: Any) -> float | Between:
    if type(value) is Cut:
        return Between(len(value), inf, _CUT)
    if type(value) in (str, bytes, list, dict):
        return len(value)
    if type(value) in FAMILIES or type(value) is Between or value is None:
        raise misfit("size", value)
    items, more, why = items_of(value)
    return between(len(items), len(items) + more, why)


def field(owner: Any, key: Any, shown: str = "an entry") -> Any:
    if owner is NOTHING:
        return NOTHING
    if type(owner) in TYPES:
        raise Undecided(f"{shown} was not recorded")
    try:
        return owner[key]
    except KeyError:
        raise Undecided(f"{shown} was not recorded") from None


def has(owner: Any, key: str) -> bool:
    if owner is NOTHING:
        return False
    if type(owner) in TYPES:
        raise misfit("has", owner)
    return key in owner or (type(owner) is Masked and key in owner.hidden)
