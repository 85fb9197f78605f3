"""The list's filters as SQL. What the address holds is always a parameter."""

import re

import msgspec

from otel_trajeval.console.findings import COMPLETED, has_finding
from otel_trajeval.console.problem import bad_link
from otel_trajeval.console.scope import Query
from otel_trajeval.history.rows import MAX_NAME
from otel_trajeval.report.digest import AXES, UNNAMED

_STATUSES = {
    "pass": "status = 'pass'",
    "fail": "status = 'fail'",
    "inconclusive": "status = 'inconclusive'",
    "unsafe": "safety_pass = false",
    "error": "outcome = 'error'",
}
# With a status, a check must be what gave the run that status.
_LEVELS_OF = {"unsafe": ["critical"], "fail": ["critical", "fail", "error"], "inconclusive": ["unknown"]}
_NAMES = ("conversation_id", "task_id", "tenant", "service", "service_version")


class Conditions:
    def __init__(self, query: Query) -> None:
        self._parts: list[str] = []
        self.parameters: dict[str, object] = {}
        self.check = query.get("check")
        if status := query.get("status"):
            if status not in _STATUSES:
                raise bad_link(f"A status is one of {', '.join(_STATUSES)}, not {status!r}")
            self._parts.append(_STATUSES[status])
        self._add_findings(query)
        self._add_calls(query)
        if task := query.get("task"):
            self._parts.append(f"task_id = {self._value(task)}")
        if score := query.get("score"):
            axis, _, value = score.partition(" ")
            if axis not in AXES or value not in set("12345"):
                raise bad_link(f"A score is an axis and a number from 1 to 5, not {score!r}")
            self._parts.append(f"sampled AND {axis} = {value}" + f" AND {COMPLETED}" * (axis != "correctness"))

    @property
    def sql(self) -> str:
        return " AND ".join(f"({part})" for part in self._parts) or "true"

    def search(self, words: list[str], in_content: list[int]) -> None:
        """Every word is in its ids and names, or the run is one of those whose content has them all."""
        tests = []
        for written in words:
            value = self._value(word := written.lower())
            # Trace ids are slow to read, and a few digits would be in some by chance.
            names = (*_NAMES, "trace_id") if re.fullmatch("[0-9a-f]{4,}", word) else _NAMES
            found = [f"contains(lower({name}), {value})" for name in names]
            tests.append(f"({' OR '.join(found)} OR list_contains(tools, {self._value(written)}))")
        self._parts.append(f"({' AND '.join(tests)}) OR key IN (SELECT unnest({self._value(in_content)}::BIGINT[]))")

    def _add_findings(self, query: Query) -> None:
        if self.check:
            levels = [query["level"]] if "level" in query else _LEVELS_OF.get(query.get("status", ""))
            at_level = f" AND list_contains({self._value(levels)}, f.level)" if levels else ""
            self._parts.append(has_finding(self.check, f"f.check = {self._value(self.check)}{at_level}"))
        if group := query.get("group"):
            names = _names_in(group, 4)
            self.check = names[0]
            fields = zip(("check", "level", "agent", "tool"), names, strict=True)
            self._parts.append(
                has_finding(self.check, " AND ".join(self._same(f"f.{field}", name) for field, name in fields))
            )

    def _add_calls(self, query: Query) -> None:
        if agent := query.get("agent"):
            self._add_name("agents", agent, if_unnamed="c.actor IS NULL")
        if tool := query.get("tool"):
            self._add_name("tools", tool, if_unnamed="c.is_handoff IS NULL AND c.name IS NULL")
        if failing := query.get("failing"):
            self._add_call(f"c.failed AND c.is_handoff IS NULL AND {self._same('c.name', failing)}")
        if edge := query.get("edge"):
            kind, caller, callee = _names_in(edge, 3)
            is_kind = "c.is_handoff" if kind == "handoff" else "c.is_handoff IS NULL"
            self._add_call(f"{self._same('c.name', callee)} AND {self._same('c.actor', caller)} AND {is_kind}")

    def _add_name(self, column: str, name: str, if_unnamed: str) -> None:
        if name == UNNAMED:
            self._add_call(if_unnamed)
        else:
            self._parts.append(f"list_contains({column}, {self._value(name)})")

    def _add_call(self, test: str) -> None:
        self._parts.append(f"list_contains([{test} FOR c IN calls], true)")

    def _same(self, field: str, name: str | None) -> str:
        if name is None or name == UNNAMED:
            return f"{field} IS NULL"
        # A run's content has the whole of a name that its row has cut.
        return f"{field} = {self._value(name if len(name) <= MAX_NAME else f'{name[:MAX_NAME]}…')}"

    def _value(self, value: object) -> str:
        self.parameters[name := f"value_{len(self.parameters)}"] = value
        return f"${name}"


def _names_in(key: str, count: int) -> list[str | None]:
    try:
        if len(names := msgspec.json.decode(key, type=list[str | None])) == count:
            return names
    except msgspec.DecodeError:
        pass
    raise bad_link(f"The filter {key!r} is incomplete")
