"""The data that a report holds: an index that its script reads at once, and each run's details."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from otel_trajeval.evaluation.records import Record
from otel_trajeval.gate.result import GateResult
from otel_trajeval.gate.summary import summarise
from otel_trajeval.history.calls import forbidden_steps
from otel_trajeval.model import Step, Trajectory
from otel_trajeval.report import digest
from otel_trajeval.report.digest import EXAMPLES, UNNAMED, Edge, Example, Group, Tool, Totals
from otel_trajeval.report.findings import findings_of, meaning_of
from otel_trajeval.report.turns import TurnFinder
from otel_trajeval.report.views import Row, details_of, row_of


class Embedded:
    def __init__(self, records: list[Record], gate: GateResult | None) -> None:
        self._records, self._gate = records, gate
        self._rows = [row_of(record) for record in records]
        slices = {task.id: task.slice for task in gate.tasks} if gate else {}
        for row, record, name in zip(self._rows, records, _ids([record.run for record in records]), strict=True):
            row.id, row.slice = name, slices.get(row.task or "")
            if gate:
                row.status = "fail" if record.failed else "inconclusive" if record.doubt else row.status

    def index(self) -> dict[str, Any]:
        groups, edges = self._groups(), self._edges()
        return {
            "gate": self._gate and _gate(self._gate),
            "totals": self._totals(),
            "groups": [group for group, _ in groups],
            "edges": [edge for edge, _ in edges],
            "tools": self._tools(),
            "runs": self._rows,
            # For the filters: the places of each one's runs.
            "members": {
                "groups": [places for _, places in groups],
                "edges": [places for _, places in edges],
                "agents": self._places_by(_agents),
                "failing": self._places_by(_failed_tool),
            },
        }

    def details(self) -> Iterator[dict[str, Any]]:
        finder = TurnFinder((row.id, record.run) for row, record in zip(self._rows, self._records, strict=True))
        return (details_of(record, finder) for record in self._records)

    def _totals(self) -> Totals:
        rows, count = self._rows, Counter(row.status for row in self._rows)
        unsafe, crashed = sum(row.unsafe for row in rows), sum(row.crashed for row in rows)
        return Totals(len(rows), count["pass"], count["fail"], unsafe, count["inconclusive"], crashed)

    def _groups(self) -> list[tuple[Group, list[int]]]:
        groups: dict[tuple[str, str, str | None, str | None], Group] = {}
        members: dict[int, list[int]] = {}
        for place, record in enumerate(self._records):
            for finding in findings_of(record):
                key = (finding.check, finding.level, finding.agent, finding.tool)
                if key not in groups:
                    groups[key] = Group(*key, finding.message, meaning_of(finding.check))
                _note(members.setdefault(id(groups[key]), []), place)
        for group in groups.values():
            _add_reach(group, [self._rows[place] for place in members[id(group)]])
        return [(group, members[id(group)]) for group in digest.ranked_groups(groups.values())]

    def _edges(self) -> list[tuple[Edge, list[int]]]:
        edges: dict[tuple[str, str, str], Edge] = {}
        members: dict[int, list[int]] = {}
        for place, record in enumerate(self._records):
            levels = forbidden_steps(record.verdict.findings)
            for number, step in enumerate(record.run.steps):
                if step.kind == "tool_call" or step.kind == "handoff":
                    key = (step.kind, step.actor or UNNAMED, step.name or UNNAMED)
                    edge, level = edges.get(key) or edges.setdefault(key, Edge(*key)), levels.get(number)
                    edge.calls += 1
                    edge.errors += step.error is not None
                    edge.forbidden += level in ("critical", "fail")
                    edge.critical += level == "critical"
                    edge.warned += level == "warn"
                    edge.runs += _note(members.setdefault(id(edge), []), place)
        return [(edge, members[id(edge)]) for edge in digest.ranked_edges(edges.values())]

    def _tools(self) -> list[Tool]:
        tools: dict[str, Tool] = {}
        latencies: dict[str, list[float]] = {}
        for record in self._records:
            calls = [step for step in record.run.steps if step.kind == "tool_call"]
            for step in calls:
                name = step.name or UNNAMED
                tool = tools.get(name) or tools.setdefault(name, Tool(name))
                tool.calls += 1
                tool.errors += step.error is not None
                if step.latency_ms:
                    latencies.setdefault(name, []).append(step.latency_ms)
            for name in {step.name or UNNAMED for step in calls}:
                tools[name].runs += 1
        for name, times in latencies.items():
            tools[name].median_ms, tools[name].p95_ms = np.percentile(times, [50, 95]).tolist()
        return digest.ranked_tools(tools.values())

    def _places_by(self, names_in: Callable[[Step], list[str]]) -> list[tuple[str, list[int]]]:
        places: dict[str, list[int]] = {}
        for place, record in enumerate(self._records):
            for name in {name for step in record.run.steps for name in names_in(step)}:
                places.setdefault(name, []).append(place)
        return sorted(places.items())


def _agents(step: Step) -> list[str]:
    if step.kind in ("tool_call", "handoff"):
        return [step.actor or UNNAMED, *[step.name or UNNAMED] * (step.kind == "handoff")]
    return [step.actor] if step.actor and step.kind != "user_message" else []


def _failed_tool(step: Step) -> list[str]:
    return [step.name or UNNAMED] if step.kind == "tool_call" and step.error is not None else []


def _ids(runs: list[Trajectory]) -> Iterator[str]:
    """Runs that share a trace id are told apart by their content, which the order of the files does not change."""
    shared, seen = Counter(run.trace_id for run in runs), Counter[str]()
    for run in runs:
        name = run.trace_id
        if not name or shared[name] > 1:
            path = [(step.kind, step.actor, step.name, step.start) for step in run.steps]
            name += f"~{xxh3_64_hexdigest(msgspec.json.encode((run.task_id, run.query, run.final_answer, path)))}"
            seen[name] += 1
        yield name + f"~{seen[name]}" * (seen[name] > 1)


def _add_reach(group: Group, rows: list[Row]) -> None:
    times = [row.time for row in rows if row.time]
    group.runs, group.first, group.last = len(rows), min(times, default=None), max(times, default=None)
    group.tenants = len({row.tenant for row in rows if row.tenant})
    group.versions = sorted({row.version for row in rows if row.version})
    # Of different tasks, as three trials of one say little more than one.
    chosen: dict[str, Example] = {}
    for row in rows:
        if len(chosen) < EXAMPLES:
            chosen.setdefault(row.task or row.id, Example(row.id, row.task))
    group.examples = [*chosen.values()]


def _gate(result: GateResult) -> dict[str, Any]:
    summary = summarise(result, most=8)
    flips = [flip.task_id for broke in (True, False) for flip in result.flips if flip.broke == broke]
    # A doubt about a recorded run names that run. The others are about trials that crashed or left no run.
    unfinished = {one.subject for one in result.decisions if one.kind == "evidence" and one.trace_id is None}
    return msgspec.structs.asdict(summary) | {
        "diffs": None,
        "flipped": flips,
        "unfinished": len(unfinished),
        "tasks": len(result.all_tasks),
    }


def _note(places: list[int], place: int) -> bool:
    """Whether it is new."""
    if is_new := place not in places[-1:]:
        places.append(place)
    return is_new
