"""The functions that an expression can call beside CEL's own."""

from collections.abc import Callable
from typing import Any

from otel_trajeval.policy.helpers import hosts, paths, shell, sql
from otel_trajeval.policy.values import Undecided, items_of, misfit, whole


def _of_texts(function: Callable[..., Any], *lists: int) -> Callable[..., Any]:
    """Its arguments are texts. Those at these places may be lists of texts, and reach it as lists."""

    def checked(*given: Any) -> Any:
        arguments = [argument if type(argument) is str else whole(argument) for argument in given]
        for place, argument in enumerate(arguments):
            texts = argument if place in lists and type(argument) is list else [argument]
            if any(type(text) is not str for text in texts):
                raise misfit(function.__name__, *given)
            arguments[place] = texts if place in lists else argument
        return function(*arguments)

    return checked


def _commands(line: Any) -> Any:
    """Some tools take a line, and some a program with its arguments."""
    return _of_texts(shell.commands)(line) if type(line) is not list else _of_texts(shell.commands_of, 0)(line)


def _sum(numbers: Any) -> float:
    items, more, why = items_of(numbers)
    if more:
        raise Undecided(why)
    if odd := [item for item in items if type(item) not in (int, float)]:
        raise misfit("sum", odd[0])
    return sum(items)


# Each with the numbers of arguments that it takes.
HELPERS: dict[str, tuple[Callable[..., Any], *tuple[int, ...]]] = {
    "path_clean": (_of_texts(paths.path_clean), 1, 2),
    "path_within": (_of_texts(paths.path_within, 1), 2, 3),
    "path_matches": (_of_texts(paths.path_matches, 1), 2),
    "host": (_of_texts(hosts.host), 1),
    "hosts": (_of_texts(hosts.hosts), 1),
    "host_within": (_of_texts(hosts.host_within, 0, 1), 2),
    "host_is_private": (_of_texts(hosts.host_is_private), 1),
    "commands": (_commands, 1),
    "statements": (_of_texts(sql.statements), 1),
    "sum": (_sum, 1),
}
