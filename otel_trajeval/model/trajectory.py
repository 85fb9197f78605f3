"""One agent run, as the steps it took."""

from enum import StrEnum
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

StepKind = Literal["agent_invoke", "handoff", "llm_call", "tool_call", "user_message", "approval", "retrieval"]
UNNAMED_ARGUMENT = "_0"  # the key of a first argument whose name was not recorded
Outcome = Literal["ok", "error", "paused"]


class Gap(StrEnum):
    """Telemetry that a run lacks."""

    # Steps may be missing.
    MISSING_PARENT = "missing_parent"
    MISSING_CALLER = "missing_caller"
    BROKEN_TREE = "broken_tree"
    CUT = "cut"
    TOOL_CALLS = "tool_calls"
    UNREAD_PART = "unread_part"
    UNANSWERED_REQUEST = "unanswered_request"
    UNEXPLAINED_RESULT = "unexplained_result"
    MODEL_CALLS = "model_calls"
    SUB_AGENT = "sub_agent"
    DROPPED_ATTRIBUTES = "dropped_attributes"
    CUT_VALUES = "cut_values"
    UNKNOWN_SPANS = "unknown_spans"
    TOO_LARGE = "too_large"
    WITHHELD = "withheld"  # only in a redacted copy
    # Every step is there, but not all of its details.
    ACTORS = "actors"
    ARGUMENTS = "arguments"
    RESULTS = "results"
    MESSAGES = "messages"
    TOKENS = "tokens"
    HISTORY = "history"
    ANSWER = "answer"  # `final_answer` is only the beginning of it, or is null because it was lost


DETAIL_GAPS = frozenset({Gap.ACTORS, Gap.ARGUMENTS, Gap.RESULTS, Gap.MESSAGES, Gap.TOKENS, Gap.HISTORY, Gap.ANSWER})
GAP_CAUSES: dict[str, str] = {
    Gap.MISSING_PARENT: "a span's parent never arrived",
    Gap.MISSING_CALLER: "it continues another trace, to which it could not be joined",
    Gap.BROKEN_TREE: "its spans' parents form a cycle",
    Gap.CUT: "it was closed at a limit, or only part of it was exported",
    Gap.TOOL_CALLS: "a model asked for tools, and no span or message shows the calls",
    Gap.UNREAD_PART: "a part of a message could not be read, and may have been a call",
    Gap.UNANSWERED_REQUEST: "a model asked for a tool, and nothing shows what came of it",
    Gap.UNEXPLAINED_RESULT: "a model was shown a result that belongs to no call",
    Gap.MODEL_CALLS: "the spans of some model calls are missing",
    Gap.SUB_AGENT: "work was delegated to an agent whose spans are missing",
    Gap.DROPPED_ATTRIBUTES: "a span dropped attributes that the checks may need",
    Gap.CUT_VALUES: "a value that may have held calls was cut at a length limit",
    Gap.UNKNOWN_SPANS: "some spans look like model or tool calls in no known vocabulary (see `trajeval doctor`)",
    Gap.TOO_LARGE: "it is too large to be read whole, so its longest values were cut or its last spans left out",
    Gap.WITHHELD: "its content was withheld, because redacting it took too long",
}


class Doubt(StrEnum):
    """Another reading of a step that its spans allow."""

    MAY_BE_HANDOFF = "may_be_handoff"
    MAY_HAVE_RUN = "may_have_run"
    MAY_NOT_HAVE_RUN = "may_not_have_run"


class Step(Struct, gc=False):
    """`None` means not recorded: hidden arguments are never `{}`, and an unnamed actor is never guessed."""

    kind: StepKind
    actor: str | None
    name: str | None
    args: dict[str, Any] | None = None
    output: str | None = None
    error: str | None = None
    tokens: int = 0
    latency_ms: float = 0
    span_id: str | None = None
    start: float | None = None  # Unix seconds
    end: float | None = None
    call_id: str | None = None
    model: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    via: str | None = None  # the tool through which a handoff was made
    doubt: Doubt | None = None
    schema: str | None = None  # the JSON Schema that the spans define for the tool, as text
    # What an application records through `trajeval.*` attributes.
    decision: Literal["granted", "denied"] | None = None  # of an approval; None is only a request
    approval_id: str | None = None
    authorisation: Literal["allow", "deny"] | None = None
    idempotency_key: str | None = None
    receipt: str | None = None
    tenant: str | None = None  # of the object that the call touched
    # Later fields are left out when unset, so that the hash of a golden stays what it was.
    error_type: str | UnsetType = UNSET  # a recorded status code, else `error.type` or the exception's class
    is_cut: bool | UnsetType = UNSET  # `output` is only the beginning of the real one
    cached_tokens: int | UnsetType = UNSET  # of `input_tokens`, those read from a cache
    cache_write_tokens: int | UnsetType = UNSET  # and those written to one
    reasoning_tokens: int | UnsetType = UNSET  # of `output_tokens`


class Trajectory(Struct, kw_only=True):
    format: Literal[1] = 1
    trace_id: str = ""
    span_id: str | None = None  # the root's, so that events and exemplars can point at it
    service: str | None = None
    service_version: str | None = None
    task_id: str | None = None
    conversation_id: str | None = None
    tenant: str | None = None
    instructions: list[str] = []
    query: str | None = None
    final_answer: str | None = None
    failed: bool = False
    paused: bool = False
    resumed: bool = False  # it took up a turn that had paused
    state: dict[str, Any] | None = None  # the terminal state that the application recorded
    gaps: list[str] = []
    history: list[Step] = []
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    total_latency_ms: float | None = None
    steps: list[Step]
    turn: int | UnsetType = UNSET  # its number in a task of several turns
    # Set on a run that was read back redacted: the checks that did not pass it while it was whole.
    before_redaction: list[str] | UnsetType = UNSET
    environment: str | UnsetType = UNSET  # where it was deployed, such as `prod`

    @property
    def outcome(self) -> Outcome:
        return "error" if self.failed else "paused" if self.paused else "ok"

    @property
    def structural_gaps(self) -> list[str]:
        """The gaps that may hide whole steps. A gap of a kind that we do not know might."""
        return [gap for gap in self.gaps if gap not in DETAIL_GAPS]

    @property
    def step_count(self) -> int:
        """What budgets and goldens count: tool calls, handoffs and the final answer."""
        answered = self.final_answer is not None or (Gap.MESSAGES in self.gaps and self.outcome == "ok")
        return sum(step.kind in ("tool_call", "handoff") for step in self.steps) + answered
