"""Plain functions as checks."""

import inspect
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict

from otel_trajeval.checks import Hit, Run, Settings
from otel_trajeval.checks.check import Check
from otel_trajeval.model import InputError

Checks = Iterable[Callable[[Run], Any] | Check] | Mapping[str, Callable[[Run], Any]]

_NAME = re.compile(r"\w{1,64}", re.ASCII)


def checks_from(checks: object) -> list[Check]:
    if checks is None:
        return []
    if callable(checks) or isinstance(checks, Check):
        checks = [checks]
    if isinstance(checks, Mapping):
        return [_as_check(function, name, f"checks[{name!r}]") for name, function in checks.items()]
    if isinstance(checks, str | bytes) or not isinstance(checks, Iterable):
        raise InputError(f"checks: expected a list of functions, got {type(checks).__name__}")
    return [
        each if isinstance(each, Check) else _as_check(each, getattr(each, "__name__", None), f"checks[{index}]")
        for index, each in enumerate(checks)
    ]


def _as_check(function: object, name: object, place: str) -> Check:
    if not callable(function):
        raise InputError(f"{place}: expected a function, got {type(function).__name__}")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(f'{place}: a check needs a name of letters, digits and _, as in checks={{"name": function}}')
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise InputError(f"{place}: {name} is async, and a check must not wait on anything")
    try:
        inspect.signature(function).bind(None)
    except (TypeError, ValueError):
        raise InputError(f"{place}: {name} must take one argument, the run") from None

    def hits(run: Run, _: Settings) -> Iterator[Hit]:
        try:
            yield from _hits(function(run), name)
        except _WrongResult as error:
            yield Hit(f"{error}; expected True, False, None, a message or a Hit", unknown=True)
        except AssertionError as error:
            # pytest appends the compared values, cut short, and redaction cannot recognise half of a secret.
            message = str(error).partition("\n")[0]
            yield Hit(f"an assertion in {name} failed" if not message or message.startswith("assert ") else message)
        except Exception as error:
            # Not the error's text, which may quote the run. The first frames are ours.
            lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename != __file__]
            missing = f" for {error.name}" if isinstance(error, AttributeError | NameError) and error.name else ""
            where = f" at line {lines[0]}" if lines else ""
            yield Hit(f"{name} raised {type(error).__name__}{missing}{where}", unknown=True)

    return Check(name, "tool_use", "fail", Settings, hits)


def _hits(returned: object, name: str) -> Iterator[Hit]:
    returned = returned.tolist() if hasattr(returned, "tolist") else returned  # numpy has booleans of its own
    if isinstance(returned, Hit | str):
        returned = [returned] if returned else []
    elif returned is None or returned is True:
        return
    elif returned is False:
        returned = [f"{name} returned False"]
    if not isinstance(returned, Iterable) or isinstance(returned, Mapping | bytes):
        raise _WrongResult(f"{name} returned a value of type {type(returned).__name__}")
    for each in returned:
        if not isinstance(each, Hit | str):
            raise _WrongResult(f"{name} gave a value of type {type(each).__name__}")
        try:  # a struct does not check the types that it is built with
            yield msgspec.convert(asdict(each), Hit) if isinstance(each, Hit) else Hit(each)
        except msgspec.ValidationError as error:
            raise _WrongResult(f"{name} gave a Hit that is not valid ({error})") from None


class _WrongResult(Exception):
    """A score or a list of booleans has no one meaning, and must not pass."""
