"""Loops over a run's steps, which cost about as much for all of its steps together as for the last one.

A loop's condition is split at each `&&`. What reads only the loop's step is tried once for each step. An equality
between that step and `step` becomes a key to look up, and one other comparison a sorted list to bisect. Whatever else
reads both is tried on each pair that the keys leave.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple

from otel_trajeval.policy.syntax import LOOPS, Node, negated
from otel_trajeval.policy.values import (
    FAMILIES,
    NOTHING,
    ORDERS,
    AtLeast,
    Between,
    Undecided,
    as_key,
    between,
    equal,
    in_order,
    truth,
)
from otel_trajeval.policy.views import RunView, StepView

Variables = dict[str, Any]
Program = Callable[[Variables], Any]
_MIRRORED = {"_<_": "_>_", "_<=_": "_>=_", "_>_": "_<_", "_>=_": "_<=_"}


def span_of(node: Node) -> str | None:
    """Which of a run's steps the node is, or is a `filter` of."""
    while node.kind == "filter":
        node = node.parts[0]
    if node.kind == "variable" and node.name in ("before", "after"):
        return node.name
    is_of_run = node.kind == "field" and node.parts[0][:2] == ("variable", "run")
    return node.name if is_of_run and node.name in ("steps", "history") else None


class _Comparison(NamedTuple):
    function: str
    is_negated: bool
    theirs: Program  # of the loop's step
    ours: Program

    def holds(self, theirs: Any, ours: Any) -> bool:
        outcome = equal(theirs, ours) if self.function == "_==_" else in_order(self.function, theirs, ours)
        return outcome != self.is_negated


class _Group:
    """Steps that are alike in their keys, in how sure they are, and in the family of the value that is compared."""

    def __init__(self, sample: Any) -> None:
        self.steps: list[StepView] = []
        self.sample = sample
        self.ranks: list[Any] = []


class _Index:
    def __init__(self) -> None:
        self.size = 0  # of the run's steps, how many were looked at
        # By which keys are known, by their values, and by (why a step may not count, its family).
        self.groups: dict[tuple[bool, ...], dict[Hashable, dict[tuple[str, Any], _Group]]] = {}


class Search:
    def __init__(self, loop: Node, program: Callable[[Node], Program]) -> None:
        self._names: list[str] = []
        self._every_kind = False
        conditions: list[tuple[Node, bool]] = []
        while loop.kind in LOOPS:
            self._names.append(loop.name)
            self._every_kind |= any(_is_kind_of(node, loop.name) for node in loop.parts[1].walk())
            conditions[:0] = [] if loop.kind == "map" else _conditions(loop.parts[1], False)
            loop = loop.parts[0]
        self._span = loop.name
        self._of_theirs: list[Program] = []
        self._of_ours: list[Program] = []
        self._of_both: list[Program] = []
        self._keys: list[_Comparison] = []
        self._ranked: _Comparison | None = None
        for node, is_negated in conditions:
            self._add(node, is_negated, program)

    def _add(self, node: Node, is_negated: bool, program: Callable[[Node], Program]) -> None:
        test, side = program(negated(node) if is_negated else node), self._side(node)
        if side != "both":
            (self._of_ours if side == "ours" else self._of_theirs).append(test)
            return
        sides = [self._side(part) for part in node.parts]
        if node.kind == "call" and node.name in ("_==_", "_!=_", *ORDERS) and sorted(sides) == ["ours", "theirs"]:
            function, (theirs, ours) = node.name, node.parts
            if sides[0] == "ours":
                function, theirs, ours = _MIRRORED.get(function, function), ours, theirs
            if function == "_!=_":
                function, is_negated = "_==_", not is_negated
            comparison = _Comparison(function, is_negated, program(theirs), program(ours))
            if function == "_==_" and not is_negated:
                self._keys.append(comparison)
                return
            if self._ranked is None:
                self._ranked, self._ranked_test = comparison, test
                return
        self._of_both.append(test)

    def _side(self, node: Node) -> str:
        variables = node.variables()
        if variables.isdisjoint(self._names):
            return "ours"
        others = variables.difference(self._names)
        return "both" if any("#" in name or name in ("step", "before", "after") for name in others) else "theirs"

    def exists(self, variables: Variables) -> bool:
        count = self.count(variables, enough=1)
        if isinstance(count, Between) and not count.low:
            raise Undecided(count.why)
        return count != 0

    def count(self, variables: Variables, enough: int | None = None) -> float | Between:
        if (doubt := _doubt(self._of_ours, variables)) is None:
            return 0
        start, end, more, why = variables["run"].span(self._span, variables["@"], self._every_kind)
        sure = maybe = 0
        if self._of_both:
            for _, why_not in self._pairs(variables, start, end):
                sure, maybe, why = sure + (not why_not), maybe + bool(why_not), why or why_not
                if sure == enough:
                    break
        else:
            counts: dict[str, int] = {}
            for upto, sign in ((end, 1), (start, -1)):
                for why_not, count in self._counts(variables, upto, sign) if upto else ():
                    counts[why_not] = counts.get(why_not, 0) + sign * count
            sure, maybe = counts.pop("", 0), sum(counts.values())
            why = next((cause for cause, count in counts.items() if count), why)
        return between(0 if doubt else sure, sure + maybe + more, doubt or why)

    def items(self, variables: Variables) -> list[StepView] | AtLeast:
        if (doubt := _doubt(self._of_ours, variables)) is None:
            return []
        start, end, more, why = variables["run"].span(self._span, variables["@"], self._every_kind)
        kept = []
        for step, why_not in self._pairs(variables, start, end):
            if doubt or why_not:
                more, why = more + 1, doubt or why_not
            else:
                kept.append(step)
        kept.sort(key=lambda step: (step.position, step.step.kind == "handoff"))
        return AtLeast(kept, more, why) if more else kept

    def _pairs(self, variables: Variables, start: int, end: int) -> Iterator[tuple[StepView, str]]:
        """Each step that may meet the condition, with why it may not."""
        if start == end:
            return
        tests = [*self._of_both, self._ranked_test] if self._ranked else self._of_both
        first = variables["run"].steps(self._span, self._every_kind)[start].position
        for why_not, _, group in self._groups(variables, end, 1):
            for step in reversed(group.steps):
                if step.position < first:
                    break
                self._bind(variables, step)
                if (doubt := _doubt(tests, variables)) is not None:
                    yield step, why_not or doubt

    def _counts(self, variables: Variables, upto: int, role: int) -> Iterator[tuple[str, int]]:
        ranked = self._ranked
        ours = _attempt(ranked.ours, variables) if ranked else None
        our_family, our_rank = _rank(ours, ranked) if ranked else (None, None)
        for why_not, family, group in self._groups(variables, upto, role):
            total = len(group.steps)
            if ranked is None:
                yield why_not, total
            elif Undecided in (family, our_family):
                yield why_not or str(our_rank if our_family is Undecided else group.ranks[0]), total
            elif family is our_family and our_rank is not None:
                below, upto_ours = bisect_left(group.ranks, our_rank), bisect_right(group.ranks, our_rank)
                counts = {"_<_": below, "_<=_": upto_ours, "_>_": total - upto_ours, "_>=_": total - below}
                count = counts.get(ranked.function, upto_ours - below)
                yield why_not, total - count if ranked.is_negated else count
            else:  # values of two families compare alike, whatever they are
                try:
                    yield why_not, total * ranked.holds(group.sample, ours)
                except Undecided as error:
                    yield why_not or str(error), total

    def _groups(self, variables: Variables, upto: int, role: int) -> Iterator[tuple[str, Any, _Group]]:
        """Those of the first `upto` steps whose keys may be ours."""
        ours = [_key(key.ours, variables) for key in self._keys]
        doubt = next((str(key) for key in ours if isinstance(key, Undecided)), "")
        known = tuple(not isinstance(key, Undecided) for key in ours)
        run: RunView = variables["run"]
        index = run.worked_out.get((self, role, known))
        if index is None or index.size > upto:
            index = run.worked_out[self, role, known] = _Index()
        for step in run.steps(self._span, self._every_kind)[index.size : upto]:
            self._enter(index, step, known, variables)
            index.size += 1
        for shared, by_key in index.groups.items():
            for (why_not, family), group in by_key.get(_chosen(ours, shared), {}).items():
                yield doubt or why_not, family, group

    def _enter(self, index: _Index, step: StepView, known: tuple[bool, ...], variables: Variables) -> None:
        self._bind(variables, step)
        if (why_not := _doubt(self._of_theirs, variables)) is None:
            return
        if step.step.doubt and self._span in ("before", "after"):
            why_not = why_not or "a step may or may not be a call that ran"
        keys = [_key(key.theirs, variables) for key in self._keys]
        why_not = why_not or next((str(key) for key in keys if isinstance(key, Undecided)), "")
        shared = tuple(is_known and not isinstance(key, Undecided) for is_known, key in zip(known, keys, strict=True))
        value = _attempt(self._ranked.theirs, variables) if self._ranked else None
        family, rank = _rank(value, self._ranked) if self._ranked else (None, None)
        groups = index.groups.setdefault(shared, {}).setdefault(_chosen(keys, shared), {})
        if (group := groups.get((why_not, family))) is None:
            group = groups[why_not, family] = _Group(value)
        group.steps.append(step)
        if rank is not None:
            insort(group.ranks, rank)

    def _bind(self, variables: Variables, step: StepView) -> None:
        for name in self._names:
            variables[name] = step


def _is_kind_of(node: Node, variable: str) -> bool:
    return node[:2] == ("field", "kind") and node.parts[0][:2] == ("variable", variable)


def _conditions(node: Node, is_negated: bool) -> list[tuple[Node, bool]]:
    """Those that must all hold."""
    if node[:2] == ("call", "!_"):
        return _conditions(node.parts[0], not is_negated)
    if node[:2] == ("call", "_||_" if is_negated else "_&&_"):
        return [each for part in node.parts for each in _conditions(part, is_negated)]
    return [(node, is_negated)]


def _doubt(tests: list[Program], variables: Variables) -> str | None:
    """None if one is false. Otherwise why one is not known to be true, which is empty if all are."""
    why = ""
    for test in tests:
        try:
            if (outcome := test(variables)) is False or not truth(outcome):
                return None
        except Undecided as error:
            why = why or str(error)
    return why


def _attempt(program: Program, variables: Variables) -> Any:
    try:
        return program(variables)
    except Undecided as error:
        return error


def _key(program: Program, variables: Variables) -> Hashable:
    try:
        return as_key(program(variables))
    except Undecided as error:
        return error


def _chosen(keys: list[Hashable], shared: tuple[bool, ...]) -> Hashable:
    return tuple(key for key, is_shared in zip(keys, shared, strict=True) if is_shared)


def _rank(value: Any, comparison: _Comparison) -> tuple[Any, Any]:
    """Its family, and its place among the values of that family if they have an order."""
    if isinstance(value, Undecided):
        return Undecided, str(value)
    if family := FAMILIES.get(type(value)):
        return family, value
    try:
        key = as_key(value)
    except Undecided as error:
        return Undecided, str(error)
    if comparison.function == "_==_":
        return object, repr(key)
    return NOTHING if value is NOTHING else object, None
