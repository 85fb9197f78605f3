"""The three tables. Each struct's fields are its table's columns.

Stored: within a format, add fields only with defaults. A reader gives null for a column that a file lacks.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from xxhash import xxh3_64_intdigest

from otel_trajeval.checks.errors import Cause
from otel_trajeval.model import Doubt, Level, Status
from otel_trajeval.model.trajectory import Outcome, StepKind

FORMAT = 1

Time = Annotated[float, Meta(title="TIMESTAMP")]  # Unix seconds here, and a timestamp in UTC in SQL


def key_of(trace_id: str) -> int:
    """Tables are joined and freed of duplicates on this, which is much faster than on the id."""
    return xxh3_64_intdigest(trace_id.encode()) - (1 << 63)


class PathStep(Struct, omit_defaults=True, gc=False):
    """A `Step` without its content. None is not recorded, or does not apply."""

    kind: StepKind
    name: str | None = None
    actor: str | None = None
    error: Cause | None = None  # None unless it failed
    start_us: int | None = None  # after the row's `started`
    duration_us: int | None = None
    has_span: bool | None = None
    has_call_id: bool | None = None
    model: str | None = None
    tokens: int | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    via: str | None = None
    doubt: Doubt | None = None
    decision: Literal["granted", "denied"] | None = None  # a denied call is an `approval` step with `denied`
    authorisation: Literal["allow", "deny"] | None = None
    tenant: str | None = None
    may_have_applied: bool | None = None  # although it failed
    has_receipt: bool | None = None
    has_approval_id: bool | None = None
    has_idempotency_key: bool | None = None
    names_agent: bool | None = None  # of a handoff: its tool or an argument names the agent


class Call(Struct, omit_defaults=True, gc=False):
    """A tool call or a handoff of the path again. Counting these is several times faster than reading paths."""

    actor: str | None = None
    name: str | None = None
    is_handoff: bool | None = None
    failed: bool | None = None
    duration_ms: int | None = None
    # Whether the run called that name before: "name" if only other agents did, and "edge" if this agent did.
    repeats: Literal["name", "edge"] | None = None
    forbidden: Level | None = None  # of the finding that this agent may not make this call


class RowFinding(Struct, omit_defaults=True, gc=False):
    """Without its message, which may quote the run."""

    check: str
    level: Level
    agent: str | None = None
    tool: str | None = None
    steps: list[int] | None = None
    shadow: Level | None = None


class Row(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One reading of a run. Of a run's rows, the one with the most `spans` counts, and of those the latest."""

    key: int
    trace_id: str
    time: Time  # `started`, unless that is missing or cannot be right: then `recorded`
    started: Time | None = None  # by the agent's clock
    recorded: Time  # by the service's clock
    spans: int
    service: str | None = None
    service_version: str | None = None
    environment: str | None = None
    tenant: str | None = None
    conversation_id: str | None = None
    task_id: str | None = None
    turn: int | None = None
    status: Status
    safety_pass: bool | None = None
    task_success: bool | None = None
    outcome: Outcome
    resumed: bool
    findings: list[RowFinding]
    gaps: list[str]
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    cost: float | None = None
    duration_ms: float | None = None
    step_count: int  # as budgets count: tool calls, handoffs and the final answer
    answered: bool
    tools: list[str]  # the names of its tool calls, in order
    path: list[PathStep]  # a finding's `steps` are indexes into this, from 0
    earlier: list[PathStep]  # the steps of earlier turns, but for model calls
    policy_version: str | None = None
    sampled: bool  # it is in the uniform sample
    kept: bool  # its content was stored; that expires sooner than the row
    efficiency: int | None = None
    correctness: int | None = None
    economy: int | None = None
    calls: list[Call] | None = None
    agents: list[str] | None = None  # that acted or were handed to
    error_agent: str | None = None  # of the step that ended the run in an error
    error_tool: str | None = None
    is_open: bool | None = None  # it is only the part of a run that an early finding was found in


class Update(Struct, kw_only=True, omit_defaults=True, gc=False):
    """What was learnt of a run apart from a whole reading. The latest on each subject counts."""

    key: int
    trace_id: str
    recorded: Time
    subject: str  # "judge", or a hash of a finding's identity
    finding: RowFinding | None = None  # None withdraws it
    unsafe: bool | None = None  # on the judge's word
    task_success: bool | None = None
    efficiency: int | None = None
    correctness: int | None = None
    economy: int | None = None


Source = Literal["checks", "judge", "update"]


class Content(Struct, kw_only=True, omit_defaults=True, gc=False):
    """Redacted, as JSON."""

    key: int
    trace_id: str
    recorded: Time
    source: Source
    spans: int
    sampled: bool
    run: str | None = None  # None for an update
    verdict: str


Record = Row | Update | Content
Table = Literal["runs", "updates", "content"]
TABLES: dict[Table, type[Record]] = {"runs": Row, "updates": Update, "content": Content}
