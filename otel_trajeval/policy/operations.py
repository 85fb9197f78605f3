"""CEL's operators and functions. The library does those that neither mix numbers nor can decide on a part."""

import operator
import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cache, lru_cache, partial
from string import ascii_letters, digits
from typing import Any

from otel_trajeval.policy import values
from otel_trajeval.policy.helpers import HELPERS
from otel_trajeval.policy.patterns import compile_pattern
from otel_trajeval.policy.values import FAMILIES, NOTHING, ORDERS, UNREADABLE, Between, Cut, Undecided, misfit, whole

_ARITHMETIC = {"_+_": operator.add, "_-_": operator.sub, "_*_": operator.mul, "_/_": operator.truediv}
_MAX_ARGUMENTS = 5
pattern_of = lru_cache(1024)(compile_pattern)


def environment(variables: Iterable[str], functions: Iterable[Any] = ()) -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    extensions = [cel.CelExtension("trajeval", list(functions)), ext_strings.ExtStrings()]
    return cel.NewEnv(variables=dict.fromkeys(variables, cel.Type.DYN), extensions=extensions)


@cache
def compiler(*variables: str) -> Any:
    """It knows of our helpers and of the operators that mix numbers, so the library cannot run what it compiles."""
    from cel_expr_python import cel

    def declared(name: str, result: Any, signatures: list[list[Any]]) -> Any:
        overloads = (cel.Overload(f"{name}:{at}", result, parameters) for at, parameters in enumerate(signatures))
        return cel.FunctionDecl(name, list(overloads))

    kind = cel.Type
    mixed = [[kind.INT, kind.DOUBLE], [kind.DOUBLE, kind.INT]]
    functions = [declared(name, kind.DOUBLE, mixed) for name in _ARITHMETIC]
    functions += [declared(name, kind.BOOL, mixed) for name in ORDERS]
    functions += [declared(name, kind.DYN, [[kind.DYN] * count for count in range(_MAX_ARGUMENTS)]) for name in HELPERS]
    return environment(variables, functions)


def operation(function: str, *, is_method: bool) -> Callable[..., Any]:
    """What it returns raises `Undecided`."""
    if function in _ON_ANY_VALUE:
        return _ON_ANY_VALUE[function]
    if function in ORDERS:
        return partial(values.in_order, function)
    if function in _OF_TEXT:
        return partial(_test_of_text, function)
    if function in _ARITHMETIC or function == "_%_":
        return partial(_arithmetic, function)
    if function in HELPERS:
        return partial(_helper, function)
    return partial(_by_library, function, is_method)


def _test_of_text(function: str, text: Any, other: Any) -> bool:
    if type(text) is str and type(other) is str:
        return _OF_TEXT[function](text, other)
    if text is NOTHING or other is NOTHING:
        return False
    if type(text) is Cut and type(other) is str:
        if function == "startsWith" and (len(text) >= len(other) or not other.startswith(text)):
            return text.startswith(other)
        if (function == "contains" and other in text) or (function == "matches" and _beginning_matches(text, other)):
            return True
    raise misfit(function, whole(text), whole(other))


def _matches(text: str, pattern: str) -> bool:
    try:
        return pattern_of(pattern).search(text.encode(errors="replace")) is not None
    except ValueError:
        raise Undecided("its pattern is not valid") from None


def _beginning_matches(text: str, pattern: str) -> bool:
    """In a way that no more text could undo."""
    marks = set(re.findall(r"\\.|\$", pattern))
    if r"\b" in marks:  # it would also match where the text was cut
        text = text.rstrip(f"{ascii_letters}{digits}_")
    return marks.isdisjoint(("$", r"\z", r"\B")) and _matches(text, pattern)


def _arithmetic(function: str, left: Any, right: Any) -> Any:
    if type(left) is Between and function in ("_+_", "_-_") and type(right) in (int, float):
        return Between(_ARITHMETIC[function](left.low, right), _ARITHMETIC[function](left.high, right), left.why)
    if FAMILIES.get(type(left)) is float and FAMILIES.get(type(right)) is float:
        if function == "_%_" and left % 1 == 0 and right % 1 == 0:
            left, right = int(left), int(right)
        elif function not in ("_/_", "_%_"):
            return _ARITHMETIC[function](left, right)
        elif float in (type(left), type(right)):
            left, right = float(left), float(right)
    return _by_library(function, False, left, right)


def _index(owner: Any, key: Any) -> Any:
    if isinstance(key, str) or values.type_of(owner) != "list":
        if type(key := whole(key)) not in FAMILIES:
            raise misfit("an index", key)
        return values.field(owner, key)
    if type(owner) is not list:
        raise Undecided(owner.why)
    if type(key := whole(key)) not in (int, float) or key % 1 or not 0 <= key < len(owner):
        raise Undecided("an index is outside its list")
    return owner[int(key)]


def _helper(function: str, *arguments: Any) -> Any:
    if any(argument is NOTHING for argument in arguments):
        return NOTHING
    try:
        return HELPERS[function][0](*arguments)
    except Undecided as error:
        raise Undecided(f"a value {UNREADABLE}: {error}") from None


def _by_library(function: str, is_method: bool, *arguments: Any) -> Any:
    if any(argument is NOTHING for argument in arguments):
        return NOTHING
    given = [_for_library(whole(argument)) for argument in arguments]
    try:
        program = _program(function, is_method, tuple(conversion for conversion, _ in given))
        result = program.eval(data={f"a{place}": value for place, (_, value) in enumerate(given)})
        value = result.plain_value()
    except (RuntimeError, ValueError, TypeError, OverflowError):
        raise misfit(function, *arguments) from None
    if str(result.type()) == "ERROR":
        if "No matching overloads" in value:
            raise misfit(function, *arguments)
        raise Undecided(f"{function.strip('_')} failed on these values")  # the library's message may quote them
    return bytes(value) if type(value) is bytearray else value


def _for_library(value: Any) -> tuple[str, Any]:
    """It takes no time from Python, so one goes as text, with the function that reads it."""
    if type(value) is datetime:
        return "timestamp", value.isoformat()
    return ("duration", f"{value.total_seconds():f}s") if type(value) is timedelta else ("", value)


@cache
def _program(function: str, is_method: bool, conversions: tuple[str, ...]) -> Any:
    names = [f"a{place}" for place in range(len(conversions))]
    terms = [f"dyn({conversion}({name}))" for conversion, name in zip(conversions, names, strict=True)]
    if "_" in (function[0], function[-1]):
        source = function.replace("_", "{}").format(*terms)
    else:
        source = "".join(f"{term}." for term in terms[:is_method]) + f"{function}({', '.join(terms[is_method:])})"
    return environment(names).compile(source)


_OF_TEXT: dict[str, Callable[[str, str], bool]] = {
    "contains": str.__contains__, "startsWith": str.startswith, "endsWith": str.endswith, "matches": _matches
}  # fmt: skip
_ON_ANY_VALUE: dict[str, Callable[..., Any]] = {
    "_==_": values.equal,
    "_!=_": lambda left, right: not values.equal(left, right),
    "!_": lambda value: not values.truth(value),
    "@in": values.is_in,
    "_[_]": _index,
    "size": values.size,
    "type": values.type_of,
    "dyn": lambda value: value,
}
