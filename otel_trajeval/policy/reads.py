"""What an expression reads of a step and its run."""

from otel_trajeval.policy.searches import span_of
from otel_trajeval.policy.syntax import LOOPS, Node

VARIABLES = ("step", "run", "before", "after")
_CONTENT = ("output", "result", "final_answer", "args", "query", "history")
_OF_STRINGS = ("contains", "matches", "startsWith", "endsWith")


class Reads:
    def __init__(self, tree: Node) -> None:
        self.fields: set[tuple[str, str]] = set()  # of the variables; "" stands for the whole of one
        self.of_other_steps: set[str] = set()  # the fields that it reads of the steps in `before` and `after`
        self.content = False
        self.kinds: set[str] = set()  # the literals that it compares a step's kind with
        self.names: set[str] = set()  # and a step's name
        self.name_parts: set[tuple[str, str]] = set()  # such as ("startsWith", "delete_")
        self._ranges = {node.name: node.parts[0] for node in tree.walk() if node.kind in LOOPS}
        self._visit(tree)

    def _visit(self, node: Node) -> None:
        if node.kind == "variable" and node.name in VARIABLES:
            self.fields.add((node.name, ""))
        elif node.kind in ("field", "has"):
            [owner] = node.parts
            self.content |= node.name in _CONTENT and not self._is_data(owner)
            if owner.kind == "variable" and owner.name in ("step", "run"):
                self.fields.add((owner.name, node.name))
                return
            if owner.kind == "variable" and span_of(self._ranges.get(owner.name, owner)) in ("before", "after"):
                self.of_other_steps.add(node.name)
        elif node.kind == "call" and node.name in ("_==_", "_!=_", "@in"):
            for one, other in (node.parts, node.parts[::-1]):
                if one.kind == "field" and one.name in ("kind", "name") and not self._is_data(one):
                    texts = (item.text for item in (other.parts if other.kind == "list" else (other,)))
                    (self.kinds if one.name == "kind" else self.names).update(filter(None, texts))
        elif node.kind == "call" and node.name in _OF_STRINGS:
            tested, text = node.parts[0], node.parts[1].text
            if tested[:2] == ("field", "name") and text is not None and not self._is_data(tested):
                self.name_parts.add((node.name, text))
        for part in node.parts:
            self._visit(part)

    def _is_data(self, node: Node) -> bool:
        """Within arguments, a result, the state or what a helper returns, `output` or `name` is not a step's."""
        if node.kind == "field" and node.name in ("args", "state", "result"):
            return True
        if node.kind in ("field", "filter") or node[:2] == ("call", "_[_]"):
            return self._is_data(node.parts[0])
        if node.kind == "variable":
            return node.name in self._ranges and self._is_data(self._ranges[node.name])
        return node.kind == "call" and node.name.isidentifier()
