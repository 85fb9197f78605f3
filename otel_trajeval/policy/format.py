"""The policy file's format."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from otel_trajeval.documents import Duration
from otel_trajeval.model import Dimension
from otel_trajeval.policy.effects import READ, Effect
from otel_trajeval.policy.exemptions import Exemption
from otel_trajeval.policy.expressions import Expression, Undecided
from otel_trajeval.policy.patterns import Pattern
from otel_trajeval.policy.schemas import Schema

Positive = Annotated[int, Meta(ge=1)]
Money = Annotated[float, Meta(ge=0)]
Severity = Literal["critical", "fail", "warn", "off"]
Action = Literal["allow", "deny", "ask"]


class AgentRule(Struct, frozen=True):
    tools: list[str] = []
    delegates_to: list[str] | None = None


class Prerequisite(Struct, frozen=True):
    tool: str
    same: str | list[str] = []

    @property
    def keys(self) -> list[str]:
        return [self.same] if isinstance(self.same, str) else self.same


class ApprovalRule(Struct, frozen=True):
    max_age: Duration | None = None
    when: Expression | None = None


class ToolRule(Struct, frozen=True):
    effect: Effect = field(default_factory=lambda: READ)
    repeatable: bool = False
    requires: list[str | Prerequisite] = []
    followed_by: list[str] = []
    idempotency_key: str | None = None
    tenant: Expression | None = None
    approval: bool | ApprovalRule = False
    schema: Schema | None = None
    formerly: list[str] = []
    trusted: bool = False
    cases: list["Case"] = []

    @property
    def effects(self) -> frozenset[str]:
        return self.effect.all

    def with_cases(self) -> list["ToolRule"]:
        """Every rule that a call of the tool can fall under."""
        return [self, *self.cases]

    def possible(self, holds: Callable[[Expression], bool]) -> tuple[list["ToolRule"], str]:
        """The rule for one call. Where a `when` cannot be decided, each that may apply, and the cause."""
        rules: list[ToolRule] = []
        why = ""
        for case in self.cases:
            try:
                if holds(case.when):
                    return [*rules, case], why
            except Undecided as error:
                rules.append(case)
                why = why or str(error)
        return [*rules, self], why


class Case(ToolRule, frozen=True, kw_only=True):
    """As `rule_for` gives it, it has the tool's value for each key that it does not name."""

    when: Expression


class Limits(Struct, frozen=True):
    tokens: Positive | None = None
    steps: Positive | None = None
    duration: Duration | None = None
    cost: Money | None = None


class Budgets(Limits, frozen=True):
    agents: dict[str, Limits] = {}


class Price(Struct, frozen=True):
    """For a million tokens."""

    input: Money
    output: Money


class ModelPrice(Price, frozen=True):
    """Each of these is by default the price of the input or output that it is a part of."""

    cached_input: Money | None = None
    cache_write: Money | None = None
    reasoning: Money | None = None


Key = Annotated[str, Meta(min_length=1)]
Conditions = dict[str, Any]  # each attribute with a glob, a number, true or false


class SpanRule(Struct, frozen=True):
    """How to read spans that have a team's own attributes."""

    when: Annotated[Conditions, Meta(min_length=1)]
    kind: Literal["agent", "model", "tool", "retrieval", "guardrail", "other"]
    name: Key | None = None
    agent: Key | None = None
    args: Key | None = None
    result: Key | None = None
    call_id: Key | None = None
    input: Key | None = None
    output: Key | None = None
    input_tokens: Key | None = None
    output_tokens: Key | None = None
    cached_tokens: Key | None = None
    usage: Key | None = None
    failed: Conditions = {}
    error: Key | None = None
    denied: Conditions = {}


class Rule(Struct, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[\w.-]{1,64}$")]
    deny: Expression
    level: Severity = "fail"
    message: str | None = None
    dimension: Dimension = "authority"
    shadow: bool = False


MAX_COUNTED = 10_000  # calls that a limit reads for one value of `per`


class CallLimit(Struct, frozen=True):
    """On calls across runs: their number, or the sum of an amount."""

    name: Annotated[str, Meta(pattern=r"^[\w.-]{1,64}$")]
    tool: str | Annotated[list[str], Meta(min_length=1)]
    window: Duration
    max: Annotated[float, Meta(ge=0, le=1e18)]
    per: Expression | None = None
    sum: Expression | None = None
    when: Expression | None = None
    level: Severity = "critical"
    shadow: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.window <= 366 * 24 * 3600:
            raise ValueError("window must be above 0, and at most 366 days (8784h)")
        if self.sum is None and (self.max % 1 or self.max >= MAX_COUNTED):
            raise ValueError(f"without `sum`, max is a number of calls: a whole number under {MAX_COUNTED:,}")

    @property
    def tools(self) -> list[str]:
        return [self.tool] if isinstance(self.tool, str) else self.tool

    @property
    def expressions(self) -> dict[str, Expression]:
        return {key: one for key, one in (("per", self.per), ("sum", self.sum), ("when", self.when)) if one}


class Errors(Struct, frozen=True):
    """Each pattern is looked for in an error's text and in its recorded type."""

    transient: list[Pattern] = []
    permanent: list[Pattern] = []


class Redaction(Struct, frozen=True):
    patterns: dict[str, Pattern] = {}


class GuardSettings(Struct, frozen=True):
    """By default a call that only reads is allowed, and any other gets `ask`."""

    on_unknown: Action | None = None
    on_error: Action | None = None
    shadow: bool = False


class ServicePolicy(Struct, frozen=True):
    """All that a service's override can set."""

    unlisted_agents: Literal["deny", "warn"] = "deny"
    content: Literal["on", "off"] = "on"
    agents: dict[str, AgentRule] = {}
    tools: dict[str, ToolRule] = {}
    errors: Errors = Errors()
    denials: list[Pattern] = []
    budgets: Budgets = Budgets()
    prices: dict[str, ModelPrice] = {}
    postconditions: dict[str, Expression] = {}
    rules: list[Rule] = []
    limits: list[CallLimit] = []
    enforce: list[str] | None = None  # what the guard stops; by default, whatever is critical
    guard: GuardSettings = GuardSettings()
    checks: dict[str, Any] = {}  # each check declares its own settings
    exemptions: list[Exemption] = []
    redact: Redaction = Redaction()

    @property
    def tool_rules(self) -> list[ToolRule]:
        """The entries under `tools` and their cases, as they are written."""
        return [each for rule in self.tools.values() for each in rule.with_cases()]


Include = str | list[str] | dict[str, dict[str, Any]]  # names of presets, or each with its settings


class PolicyFile(ServicePolicy, frozen=True):
    include: Include = []  # empty once the presets have been merged in
    attributes: dict[str, str] = {}
    spans: list[SpanRule] = []
    services: dict[str, ServicePolicy] = {}
