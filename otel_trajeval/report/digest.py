"""What runs add up to. A report counts its records into these, and the console has them counted in history."""

from collections.abc import Iterable

from msgspec import Struct

from otel_trajeval.report.findings import LEVELS

UNNAMED = "(unnamed)"
AXES = ("efficiency", "correctness", "economy")
EXAMPLES = 3


class Totals(Struct):
    runs: int = 0
    passed: int = 0
    failed: int = 0
    unsafe: int = 0  # of the failed
    inconclusive: int = 0
    crashed: int = 0  # of any status


class Example(Struct):
    id: str
    task: str | None = None


class Group(Struct):
    """The findings of one check and level on one agent and tool."""

    check: str
    level: str
    agent: str | None
    tool: str | None
    message: str = ""  # of one run
    meaning: str = ""
    runs: int = 0
    first: float | None = None  # Unix seconds
    last: float | None = None
    tenants: int = 0
    versions: list[str] = []
    examples: list[Example] = []


class Edge(Struct):
    kind: str  # tool_call or handoff
    caller: str
    callee: str
    calls: int = 0
    errors: int = 0
    runs: int = 0
    forbidden: int = 0  # calls that failed their run, by the policy of that time
    critical: int = 0  # of those, the ones that made it unsafe
    warned: int = 0


class Tool(Struct):
    name: str
    calls: int = 0
    errors: int = 0
    runs: int = 0
    median_ms: float | None = None
    p95_ms: float | None = None


def ranked_groups(groups: Iterable[Group]) -> list[Group]:
    return sorted(
        groups, key=lambda one: (LEVELS.index(one.level), -one.runs, one.check, one.agent or "", one.tool or "")
    )


def ranked_edges(edges: Iterable[Edge]) -> list[Edge]:
    return sorted(
        edges, key=lambda one: (-one.critical, -one.forbidden, -one.warned, -one.calls, one.caller, one.callee)
    )


def ranked_tools(tools: Iterable[Tool]) -> list[Tool]:
    return sorted(tools, key=lambda one: (-one.errors, -one.calls, one.name))
