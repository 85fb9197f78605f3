"""One trace's spans as a tree, whatever their parent ids claim."""

from typing import Any

from otel_trajeval.dialects.keys import as_key_text, holds, look_up
from otel_trajeval.dialects.vocabularies.vocabulary import Conditions, Keys, Role, Vocabulary
from otel_trajeval.model import Gap
from otel_trajeval.otlp import Span


class Node:
    def __init__(self, span: Span, role: Role, keys: Vocabulary, parent_id: bytes, start: int) -> None:
        self.span = span
        self.role = role
        self.keys = keys
        self.parent_id = parent_id
        self.start = start  # never before its parent's, whatever the two clocks say
        self.agent: str | None = None  # an agent span's name, or the agent that a model or tool span says it belongs to
        self.parent: Node | None = None
        self.above: Node | None = None  # the nearest agent, model or tool ancestor
        self.in_guardrail = False  # or in an evaluator
        self.index = 0  # parents come before children
        self.is_placed = True  # False when no vocabulary says what kind of span it is
        self.gap: Gap | None = None  # what a framework's rule knows to be missing around it
        self.input: str | None = None  # as it was recorded, once that has been looked up
        self.derived: dict[str, Any] = {}  # attributes that a framework's rule supplies, and decoded ones

    def first(self, keys: Keys) -> Any:
        """The value of the first of these keys that is set. Unlike the span, it knows every form of key."""
        for key in keys:
            value = look_up(self.span, key, self.derived)
            if value is not None:
                return value
        return None

    def first_text(self, keys: Keys) -> str | None:
        return as_key_text(self.first(keys))

    def meets(self, conditions: Conditions) -> bool:
        """Whether any one holds."""
        return any(holds(self.span, key, glob, self.derived) for key, glob in conditions)

    def lineage_beyond(self, known: "dict[Any, Any]") -> list["Node"]:
        """From beneath its nearest known ancestor down to itself, so that walking a whole tree stays linear."""
        path = []
        node: Node | None = self
        while node is not None and node not in known:
            path.append(node)
            node = node.parent
        path.reverse()
        return path

    def lineage(self) -> list["Node"]:
        """From its root down to itself."""
        return self.lineage_beyond({})


def by_start(node: Node) -> tuple[int, int]:
    return node.start, node.index


def earliest_and_latest(nodes: list[Node]) -> tuple[Node, Node]:
    """`nodes` are in the order of their indexes."""
    nodes = [node for node in nodes if not node.in_guardrail]
    first = last = nodes[0]
    for node in nodes:
        if node.start < first.start:
            first = node
        if node.start >= last.start:
            last = node
    return first, last


class Tree:
    def __init__(self) -> None:
        self.nodes: list[Node] = []  # agent, model and tool spans only, parents first
        self.gaps: list[Gap] = []
        self.is_named_by_service = False


def build_tree(nodes: list[Node], caller: bytes | None) -> Tree:
    nodes.sort(key=lambda node: (node.start, node.span.end, node.span.span_id), reverse=True)
    children: dict[bytes, list[Node]] = {node.span.span_id: [] for node in nodes}
    tops: list[Node] = []
    for node in nodes:
        children.get(node.parent_id, tops).append(node)

    tree = Tree()
    holds_run = {top: _descend(top, children, tree.nodes) for top in reversed(tops)}
    if not _is_whole(holds_run, caller):
        tree.gaps.append(Gap.MISSING_PARENT)
    if children:  # never reached from a top, so they hang on a cycle
        tree.gaps.append(Gap.BROKEN_TREE)
        for node in reversed(nodes):
            if node.span.span_id in children:
                _descend(node, children, tree.nodes)
    # A guard that wraps every model call wraps the agent's own.
    if all(node.in_guardrail for node in tree.nodes if node.role == "model"):
        for node in tree.nodes:
            node.in_guardrail = False
    return tree


def _descend(top: Node, children: dict[bytes, list[Node]], found: list[Node]) -> bool:
    """Links the subtree, and says whether an agent or a model ran in it."""
    holds_run = False
    stack = [top]
    while stack:
        node = stack.pop()
        above = node.above
        if node.role in ("agent", "model", "tool"):
            holds_run = holds_run or node.role != "tool"
            node.index = len(found)
            found.append(node)
            above = node
        for child in children.pop(node.span.span_id):
            if child.span.span_id in children:
                child.parent, child.above = node, above
                child.in_guardrail = node.in_guardrail or node.role == "guardrail"
                if child.start < node.start:
                    child.start = node.start
                stack.append(child)
    return holds_run


def _is_whole(holds_run: dict[Node, bool], caller: bytes | None) -> bool:
    """A caller in another process may never export to us, but a tool server's caller is the agent itself."""
    if not any(top.parent_id for top in holds_run):
        return True
    callers = {b"", caller} | {
        top.parent_id
        for top, holds in holds_run.items()
        if holds and (top.span.has_remote_parent or (top.span.is_unflagged_server and len(holds_run) == 1))
    }
    return all(top.parent_id in callers for top in holds_run)
