"""Turns a syntax tree into a function of its variables.

The library's own evaluator takes whole values only. It cannot say that a list may lack items or a text its end, and it
would go through every earlier step again for each step.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from otel_trajeval.policy import values
from otel_trajeval.policy.helpers import HELPERS
from otel_trajeval.policy.operations import operation, pattern_of
from otel_trajeval.policy.searches import Program, Search, Variables, span_of
from otel_trajeval.policy.syntax import LOOPS, Node
from otel_trajeval.policy.values import AtLeast, Undecided, any_of, items_of, truth, whole
from otel_trajeval.policy.views import RunView

_TYPE_NAMES = {*values.TYPES.values(), "map", "uint", "type"}
_PARSERS = ("commands", "statements")


def program(node: Node) -> Program:
    """Raises `ValueError`. What it returns raises `Undecided`."""
    function, variables = _program(node), node.variables() - _TYPE_NAMES
    if not variables:
        with suppress(Undecided):
            constant = function({})
            return lambda _: constant
    if variables == {"run"} and node.kind in LOOPS:
        return partial(_once_for_a_run, function)
    return function


def _program(node: Node) -> Program:
    name = node.name
    if node.kind == "literal":
        return lambda _: node.value
    if node.kind == "variable":
        return _variable(node)
    if search := _search(node):
        return search
    parts = [program(part) for part in node.parts]
    match node.kind:
        case "field":
            return partial(_field, parts[0], name)
        case "has":
            return lambda variables: values.has(parts[0](variables), name)
        case "list":
            return lambda variables: [part(variables) for part in parts]
        case "mapping":
            return partial(_mapping, parts)
        case "call":
            return _call(node, parts)
    return partial({"exists": _exists, "filter": _filter, "map": _map}[node.kind], name, parts[0], parts[1])


def _variable(node: Node) -> Program:
    name = node.name
    if name in _TYPE_NAMES:
        return lambda _: "int" if name == "uint" else name
    if name in ("before", "after"):
        return Search(node, program).items
    return lambda variables: variables[name]


def _search(node: Node) -> Program | None:
    """For a loop over a run's steps."""
    if node.kind in ("exists", "filter") and span_of(node.parts[0]):
        search = Search(node, program)
        return search.exists if node.kind == "exists" else search.items
    if node.kind == "map" and span_of(node.parts[0]):
        return partial(_map, node.name, Search(node, program).items, program(node.parts[1]))
    if node[:2] == ("call", "size") and span_of(node.parts[0]):
        return Search(node.parts[0], program).count
    return None


def _call(node: Node, parts: list[Program]) -> Program:
    if node.name in ("_&&_", "_||_"):
        return partial(_either, node.name == "_||_", parts[0], parts[1])
    if node.name == "_?_:_":
        return lambda variables: parts[1 if truth(parts[0](variables)) else 2](variables)
    if node.name == "matches" and node.parts[1].text is not None:
        pattern_of(node.parts[1].text)
    if node.name in HELPERS and len(parts) not in (counts := HELPERS[node.name][1:]):
        raise ValueError(f"{node.name} takes {' or '.join(map(str, counts))} argument{'s' * (counts != (1,))}")
    function = operation(node.name, is_method=node.value)
    if node.name == "@in" and node.parts[1].kind == "list" and all(one.text is not None for one in node.parts[1].parts):
        texts = frozenset(one.value for one in node.parts[1].parts)
        return partial(_is_among, parts[0], texts)
    if node.name in _PARSERS:
        return partial(_parsed_once, function, node.name, parts[0])
    if len(parts) == 2:
        left, right = parts
        return lambda variables: function(left(variables), right(variables))
    return lambda variables: function(*[part(variables) for part in parts])


def _parsed_once(parse: Callable[[Any], Any], name: str, argument: Program, variables: Variables) -> Any:
    """Many rules and cases read the same text, each in its own pass over the run."""
    text = argument(variables)
    if type(text) is not str or "run" not in variables:
        return parse(text)
    parsed = variables["run"].parsed
    if (name, text) not in parsed:
        parsed[name, text] = parse(text)
    return parsed[name, text]


def _is_among(item: Program, texts: frozenset[str], variables: Variables) -> bool:
    value = item(variables)
    return value in texts if type(value) is str else values.is_in(value, [*texts])


def _field(owner: Program, name: str, variables: Variables) -> Any:
    return values.field(owner(variables), name, name)


def _mapping(parts: list[Program], variables: Variables) -> dict[Any, Any]:
    found = [part(variables) for part in parts]
    if any(type(whole(key)) not in values.FAMILIES for key in found[::2]):
        raise Undecided("a key is a list or a map")
    return dict(zip(found[::2], found[1::2], strict=True))


def _either(settles: bool, left: Program, right: Program, variables: Variables) -> bool:
    """`||` is settled by a side that is true and `&&` by one that is false, whatever is unknown of the other."""
    try:
        if (value := left(variables)) is settles or truth(value) is settles:
            return settles
    except Undecided:
        with suppress(Undecided):
            if truth(right(variables)) is settles:
                return settles
        raise
    return truth(right(variables))


def _bound(name: str, body: Program, variables: Variables) -> Callable[[Any], Any]:
    def apply(item: Any) -> Any:
        variables[name] = item
        return body(variables)

    return apply


def _exists(name: str, source: Program, body: Program, variables: Variables) -> bool:
    items, more, why = items_of(source(variables))
    return any_of(_bound(name, body, variables), items, why if more else "")


def _filter(name: str, source: Program, body: Program, variables: Variables) -> list[Any] | AtLeast:
    items, more, why = items_of(source(variables))
    test, kept = _bound(name, body, variables), []
    for item in items:
        try:
            kept += [item] * truth(test(item))
        except Undecided as error:
            more, why = more + 1, why or str(error)
    return AtLeast(kept, more, why) if more else kept


def _map(name: str, source: Program, body: Program, variables: Variables) -> list[Any] | AtLeast:
    items, more, why = items_of(source(variables))
    mapped = [*map(_bound(name, body, variables), items)]
    return AtLeast(mapped, more, why) if more else mapped


def _once_for_a_run(function: Program, variables: Variables) -> Any:
    run: RunView = variables["run"]
    if function not in run.worked_out:
        try:
            run.worked_out[function] = function(variables)
        except Undecided as error:
            run.worked_out[function] = error
    if isinstance(value := run.worked_out[function], Undecided):
        raise Undecided(str(value))
    return value
