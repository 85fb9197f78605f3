"""A CEL expression's syntax tree, from the `cel.expr.CheckedExpr` that the compiler serialises."""

import struct
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from otel_trajeval.otlp.wire import VARINT, Fields

Loop = Literal["exists", "filter", "map"]
LOOPS = ("exists", "filter", "map")


class Node(NamedTuple):
    """`a.b` and `a["b"]` are both the `field` b of a, and `has(a.b)` is its `has`.

    A method's receiver is its first argument. A loop is named for its variable, which no other variable's name equals,
    and holds its range and its body. `all` and `exists_one` are put in terms of the other loops.
    """

    kind: Literal["literal", "variable", "field", "has", "call", "list", "mapping"] | Loop
    name: str = ""
    parts: tuple["Node", ...] = ()
    value: Any = None  # of a literal; for a call, whether it is written as a method

    @property
    def text(self) -> str | None:
        return self.value if self.kind == "literal" and isinstance(self.value, str) else None

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def variables(self) -> set[str]:
        """Those that it reads and does not bind."""
        nodes = list(self.walk())
        return {one.name for one in nodes if one.kind == "variable"} - {one.name for one in nodes if one.kind in LOOPS}


_Message = dict[int, list[bytes]]
_Names = dict[str, str]  # from a loop's variable as it is written to its name in the tree


def syntax_tree(serialised: bytes) -> Node:
    """Raises `ValueError`."""
    checked = _message(_message(serialised)[2][0])  # within an `Any`
    return _node(checked[4][0], {})


def _message(data: bytes) -> _Message:
    """Its values by field number, with integers in decimal."""
    found: _Message = {}
    fields = Fields(data, 0, len(data))
    while tag := fields.advance():
        found.setdefault(tag >> 3, []).append(b"%d" % fields.varint() if tag & 7 == VARINT else fields.content())
    return found


def _node(data: bytes, names: _Names) -> Node:
    """The numbers are those of `cel/expr/syntax.proto`."""
    expression = _message(data)
    kind = max(expression)  # the only other field is its id
    inner = _message(expression[kind][0])

    def text(number: int) -> str:
        return inner.get(number, [b""])[0].decode(errors="replace")

    def nodes(*numbers: int) -> tuple[Node, ...]:
        return tuple(_node(part, names) for number in numbers for part in inner.get(number, ()))

    match kind:
        case 3:
            return Node("literal", value=_literal(inner))
        case 4:
            return Node("variable", names.get(text(1), text(1).lstrip(".")))
        case 5:
            return Node("has" if text(3) == "1" else "field", text(2), nodes(1))
        case 6:
            return _call(text(2), nodes(1, 3), is_method=1 in inner)
        case 7:
            return Node("list", parts=nodes(1))
        case 9:
            variable = f"{text(1)}#{int(expression[2][0])}"
            items, start = nodes(2, 4)
            return _loop(variable, items, start, _node(inner[6][0], names | {text(1): variable}))
    if text(1):
        raise ValueError(f"an expression cannot build a {text(1)}")
    entries = map(_message, inner.get(2, ()))
    return Node("mapping", parts=tuple(_node(entry[number][0], names) for entry in entries for number in (3, 4)))


def _literal(constant: _Message) -> Any:
    [(number, [data])] = constant.items()
    match number:
        case 2:
            return data == b"1"
        case 3:
            return (int(data) + 2**63) % 2**64 - 2**63
        case 4:
            return int(data) % 2**64
        case 5:
            return struct.unpack("<d", data)[0]
        case 6:
            return data.decode(errors="replace")
    return data if number == 7 else None


def _call(function: str, arguments: tuple[Node, ...], *, is_method: bool = False) -> Node:
    if function == "_[_]" and (key := arguments[1].text) is not None:
        return Node("field", key, arguments[:1])
    if function == "@in" and (key := arguments[0].text) is not None and arguments[1][:2] in _WHOLE:
        return Node("has", key, arguments[1:])
    return Node("call", function, arguments, is_method)


_WHOLE = (("variable", "step"), ("variable", "run"))


def negated(node: Node) -> Node:
    return _call("!_", (node,))


def _loop(variable: str, items: Node, start: Node, step: Node) -> Node:
    """The compiler has turned each macro into a fold, whose start and step tell which it was."""
    if start.value is False:
        return Node("exists", variable, (items, step.parts[1]))
    if start.value is True:
        return negated(Node("exists", variable, (items, negated(step.parts[1]))))
    if step.name == "_?_:_":
        items, step = Node("filter", variable, (items, step.parts[0])), step.parts[1]
    if start.kind == "literal":
        return _call("_==_", (_call("size", (items,)), Node("literal", value=1)))
    [item] = step.parts[1].parts
    is_filter = items[:2] == ("filter", variable) and item[:2] == ("variable", variable)
    return items if is_filter else Node("map", variable, (items, item))
