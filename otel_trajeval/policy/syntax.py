"""A CEL expression's syntax tree, from the `cel.expr.CheckedExpr` that the compiler serialises."""

from typing import Literal, NamedTuple

from otel_trajeval.otlp.wire import VARINT, Fields


class Node(NamedTuple):
    """`a.b` and `a["b"]` are both the `field` b of a, and `has(a.b)` and `"b" in a` both `has`.

    A method's receiver is its first argument. A `loop` is named for its variable, and holds its range, its step, and
    its other parts.
    """

    kind: Literal["text", "number", "variable", "field", "has", "call", "list", "loop", "other"]
    name: str = ""  # or a literal's value
    parts: tuple["Node", ...] = ()


_Message = dict[int, list[bytes]]


def syntax_tree(serialised: bytes) -> Node:
    checked = _message(_message(serialised)[2][0])  # within an `Any`
    return _node(checked[4][0])


def _message(data: bytes) -> _Message:
    """Its values by field number, with integers in decimal."""
    found: _Message = {}
    fields = Fields(data, 0, len(data))
    while tag := fields.advance():
        found.setdefault(tag >> 3, []).append(b"%d" % fields.varint() if tag & 7 == VARINT else fields.content())
    return found


def _node(data: bytes) -> Node:
    """The numbers are those of `cel/expr/syntax.proto`."""
    expression = _message(data)
    kind = max(expression)  # the only other field is its id
    inner = _message(expression[kind][0])

    def text(number: int) -> str:
        return inner.get(number, [b""])[0].decode(errors="replace")

    def nodes(*numbers: int) -> tuple[Node, ...]:
        return tuple(_node(part) for number in numbers for part in inner.get(number, ()))

    match kind:
        case 3:
            return Node("text", text(6)) if 6 in inner else Node("number", text(3)) if 3 in inner else Node("other")
        case 4:
            return Node("variable", text(1))
        case 5:
            return Node("has" if text(3) == "1" else "field", text(2), nodes(1))
        case 6:
            return _call(text(2), nodes(1, 3))
        case 7:
            return Node("list", parts=nodes(1))
        case 9:
            return Node("loop", text(1), nodes(2, 6, 4, 5, 7))
    entries = map(_message, inner.get(2, ()))
    return Node("other", parts=tuple(_node(part) for entry in entries for part in (*entry.get(3, ()), *entry[4])))


def _call(function: str, arguments: tuple[Node, ...]) -> Node:
    if function == "_[_]" and arguments[1].kind == "text":
        return Node("field", arguments[1].name, arguments[:1])
    if function == "@in" and arguments[0].kind == "text" and arguments[1].kind == "variable":
        return Node("has", arguments[0].name, arguments[1:])
    return Node("call", function, arguments)
