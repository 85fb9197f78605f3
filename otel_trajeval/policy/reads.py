"""What an expression reads of a step and its run, and what the beginning of a cut text can decide in it."""

import re

from otel_trajeval.policy.syntax import Node

TEXTS = ("output", "final_answer")  # the fields that may have been cut
_CONTENT = (*TEXTS, "args", "query", "history")
_EQUALITY = ("_==_", "_!=_", "@in")
_GROWS_WITH_LEFT = {"_>_": 1, "_>=_": 1, "_<_": -1, "_<=_": -1}
_OF_STRINGS = ("contains", "matches", "startsWith", "endsWith", "size")
_Scope = dict[str, bool]  # the variables of loops, and whether each is the application's own data


class Reads:
    def __init__(self, tree: Node) -> None:
        self.fields: set[tuple[str, str]] = set()  # of `step` and `run`; "" stands for the whole variable
        self.content = False
        self.kinds: set[str] = set()  # the literals that it compares a step's kind with
        self.names: set[str] = set()  # and a step's name
        self.name_parts: set[tuple[str, str]] = set()  # such as ("startsWith", "delete_")
        self.texts: set[str] = set()
        # More text can turn the expression true (1), false (-1), or either way (0).
        self.turns: set[int] = set()
        self.longest_literal = -1  # a beginning that is longer settles each comparison with a literal
        self.matches_words = False  # a pattern has `\b`, which would also match where the text was cut
        self.tests_presence = False
        self.takes_any_type = False  # some use of a text would raise no error on a value that is no string
        self._visit(tree, {}, 1)

    def _visit(self, node: Node, scope: _Scope, sign: int) -> None:
        """`sign` is how the whole turns when this node turns true."""
        if node.kind == "variable" and node.name in ("step", "run") and node.name not in scope:
            self.fields.add((node.name, ""))
        elif node.kind in ("field", "has"):
            if node.kind == "field" and _is_text(node, scope):
                self.turns.add(0)
                self.takes_any_type = True
            self._field(node, scope)
        elif node.kind == "loop":
            self._visit(node.parts[0], scope, 0)
            for part in node.parts[1:]:
                self._visit(part, scope | {node.name: _is_data(node.parts[0], scope)}, sign)
        elif node.kind != "call":
            for part in node.parts:
                self._visit(part, scope, 0)
        elif not self._test_of_text(node, scope, sign):
            self._operation(node, scope, sign)

    def _field(self, node: Node, scope: _Scope) -> None:
        [owner] = node.parts
        if not _is_data(owner, scope):
            self.content |= node.name in _CONTENT
            if node.name in TEXTS:
                self.texts.add(node.name)
                self.tests_presence |= node.kind == "has"
        if owner.kind == "variable" and owner.name in ("step", "run") and owner.name not in scope:
            self.fields.add((owner.name, node.name))
        else:
            self._visit(owner, scope, 0)

    def _operation(self, node: Node, scope: _Scope, sign: int) -> None:
        if node.name in _EQUALITY:
            for one, other in (node.parts, node.parts[::-1]):
                if one.kind == "field" and one.name in ("kind", "name") and not _is_data(one, scope):
                    (self.kinds if one.name == "kind" else self.names).update(_literals(other) or ())
        elif node.name in _OF_STRINGS and node.parts[0][:2] == ("field", "name") and node.parts[-1].kind == "text":
            if not _is_data(node.parts[0], scope):
                self.name_parts.add((node.name, node.parts[-1].name))
        elif node.name == "_[_]" and node.parts[0].kind == "variable" and not _is_data(node.parts[0], scope):
            # The key is computed, so it may be any field's.
            self.texts.update(TEXTS)
            self.turns.add(0)
            self.takes_any_type = True
        signs = {"!_": [-sign], "_&&_": [sign] * 2, "_||_": [sign] * 2, "_?_:_": [0, sign, sign]}.get(node.name)
        for place, part in enumerate(node.parts):
            self._visit(part, scope, signs[place] if signs else 0)

    def _test_of_text(self, call: Node, scope: _Scope, sign: int) -> bool:
        """Visits the call if it tests a text that may be cut."""
        for side, (one, *others) in ((1, call.parts), (-1, call.parts[::-1])) if call.parts else ():
            other = others[0] if others else Node("other")
            is_size = one[:2] == ("call", "size") and other.kind == "number"
            text = one.parts[0] if is_size else one
            if text.kind != "field" or not _is_text(text, scope):
                continue
            literals = _literals(other)
            if is_size and call.name in _GROWS_WITH_LEFT:
                self.turns.add(sign * side * _GROWS_WITH_LEFT[call.name])
            elif is_size and call.name in _EQUALITY:
                self.longest_literal = max(self.longest_literal, int(other.name))
            elif is_size:
                continue
            elif literals is not None and (call.name in _EQUALITY or (call.name, side) == ("startsWith", 1)):
                self.longest_literal = max([self.longest_literal, *map(len, literals)])
            elif call.name in _OF_STRINGS:
                self.turns.add(sign if side == 1 and self._stays_true(call.name, other) else 0)
            else:
                continue
            self._field(text, scope)
            self._visit(other, scope, 0)
            return True
        return False

    def _stays_true(self, function: str, argument: Node) -> bool:
        if function != "matches" or argument.kind != "text":
            return function == "contains"
        marks = set(re.findall(r"\\.|\$", argument.name))
        self.matches_words |= r"\b" in marks
        return marks.isdisjoint(("$", r"\z", r"\B"))


def _is_text(node: Node, scope: _Scope) -> bool:
    return node.name in TEXTS and not _is_data(node.parts[0], scope)


def _is_data(node: Node, scope: _Scope) -> bool:
    """Within arguments or the state, a key called `output` or `kind` is not a step's."""
    if node.kind == "field" and node.name in ("args", "state"):
        return True
    if node.kind == "field" or node[:2] == ("call", "_[_]"):
        return _is_data(node.parts[0], scope)
    return node.kind == "variable" and scope.get(node.name, False)


def _literals(node: Node) -> list[str] | None:
    items = node.parts if node.kind == "list" else (node,)
    return [item.name for item in items] if all(item.kind == "text" for item in items) else None
