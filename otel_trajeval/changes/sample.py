"""The little that a comparison needs of a run, and a bounded sample of those."""

from collections import Counter
from collections.abc import Mapping
from itertools import groupby, islice

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from otel_trajeval.history import PathStep, Row
from otel_trajeval.model.trajectory import Outcome

MAX_RUNS = 20_000  # of one side
MAX_TURNS = 200  # of one conversation, when there are too many runs to take them all
UNNAMED = "unnamed_steps"  # a gap: a call whose name is lost would look like a call that was not made
_SHOWN_STEPS = 12
_APPROVAL = "approval of "


class Observed(Struct, kw_only=True, gc=False):
    trace_id: str
    time: float
    service: str | None
    version: str | None
    tenant: str | None
    conversation: str | None
    task: str | None
    policy: str | None
    calls: dict[str, int]  # by tool, in the order of their first calls
    failures: dict[str, int]
    transient: dict[str, int]  # of those failures
    earlier: frozenset[str]  # the tools of the earlier turns that it replays
    routes: frozenset[tuple[str, ...]]  # ("agent", name), ("handoff", from, to) and ("caller", tool, agent)
    outcome: Outcome
    checks: frozenset[str]
    gaps: list[str]
    length: int
    tokens: int | None
    cost: float | None
    path: tuple[str, ...]  # for people to read
    is_context: bool = False  # it is not compared, and only shows what came earlier in its conversation


class Sample(Struct):
    runs: list[Observed]
    total: int  # the number of runs that they were drawn from
    label: str | None = None  # completes "in …", as a version does


def observe(row: Row, renames: Mapping[str, str]) -> Observed:
    """`renames` leads from a tool's former name to its current one."""
    calls, failures, transient = Counter[str](), Counter[str](), Counter[str]()
    routes: set[tuple[str, ...]] = set()
    shown, gaps = [], row.gaps
    for step in row.path:
        if step.actor:
            routes.add(("agent", step.actor))
        if tool := _tool_of(step, renames):
            calls[tool] += 1
            if step.error:
                failures[tool] += 1
                transient[tool] += step.error == "transient"
            if step.actor:
                routes.add(("caller", tool, step.actor))
            shown.append(f"{tool} (failed)" if step.error else tool)
        elif step.kind == "tool_call":
            gaps = [*row.gaps, UNNAMED]
        elif step.kind in ("handoff", "agent_invoke") and step.name:
            routes.add(("agent", step.name))
            if step.kind == "handoff":
                shown.append(f"handoff to {step.name}")
                if step.actor:
                    routes.add(("handoff", step.actor, step.name))
    return Observed(
        trace_id=row.trace_id,
        time=row.time,
        service=row.service,
        version=row.service_version,
        tenant=row.tenant,
        conversation=row.conversation_id,
        task=row.task_id,
        policy=row.policy_version,
        calls=calls,
        failures=failures,
        transient=transient,
        earlier=frozenset(tool for step in row.earlier if (tool := _tool_of(step, renames))),
        routes=frozenset(routes),
        outcome=row.outcome,
        checks=frozenset(finding.check for finding in row.findings if finding.level != "unknown"),
        gaps=gaps,
        length=sum(step.kind in ("tool_call", "handoff", "retrieval") for step in row.path),
        tokens=row.total_tokens,
        cost=row.cost,
        path=_shortened(shown),
    )


def _tool_of(step: PathStep, renames: Mapping[str, str]) -> str | None:
    """Retrievals and approvals are compared as tools are."""
    if not step.name or step.kind not in ("tool_call", "retrieval", "approval"):
        return None
    return _APPROVAL * (step.kind == "approval") + renames.get(step.name, step.name)


def plain_name(tool: str) -> str:
    """For an approval, the tool that it is of."""
    return tool.removeprefix(_APPROVAL)


def _shortened(steps: list[str]) -> tuple[str, ...]:
    counted = ((step, len(list(same))) for step, same in groupby(steps))
    path = [step if count == 1 else f"{step} ×{count}" for step, count in islice(counted, _SHOWN_STEPS + 1)]  # noqa: RUF001
    return tuple(path if len(path) <= _SHOWN_STEPS else [*path[:_SHOWN_STEPS], "…"])


class Reservoir:
    """Keeps the conversations with the lowest hashes, which is a uniform sample of them in whatever order they come."""

    def __init__(self, limit: int = MAX_RUNS) -> None:
        self._limit, self._highest = limit, 1 << 64
        self._kept: list[tuple[int, Observed]] = []

    def wants(self, conversation: str) -> bool:
        return _hash(conversation) <= self._highest

    def add(self, conversation: str, run: Observed) -> None:
        if (rank := _hash(conversation)) <= self._highest:
            self._kept.append((rank, run))
            if len(self._kept) > 1.5 * self._limit:
                self._trim()

    def runs(self) -> list[Observed]:
        if len(self._kept) > self._limit:
            self._trim()
        return [run for _, run in self._kept]

    def _trim(self) -> None:
        self._kept.sort(key=lambda pair: (pair[0], pair[1].time))
        kept: list[tuple[int, Observed]] = []
        for rank, turns in groupby(self._kept, key=lambda pair: pair[0]):
            kept += islice(turns, MAX_TURNS)
            if len(kept) >= self._limit:
                self._highest = rank
                break
        self._kept = kept


def _hash(conversation: str) -> int:
    return xxh3_64_intdigest(conversation.encode(errors="replace"))
