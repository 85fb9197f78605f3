"""The policy file's format."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from otel_trajeval.documents import Duration

Positive = Annotated[int, Meta(ge=1)]


class AgentRule(Struct, frozen=True):
    tools: list[str] = []
    delegates_to: list[str] | None = None


class ToolRule(Struct, frozen=True):
    effect: Literal["read", "write", "egress"] = "read"
    repeatable: bool = False


class Budgets(Struct, frozen=True):
    tokens: Positive | None = None
    steps: Positive | None = None
    duration: Duration | None = None


class Policy(Struct, frozen=True):
    unlisted_agents: Literal["deny", "warn"] = "deny"
    agents: dict[str, AgentRule] = {}
    tools: dict[str, ToolRule] = {}
    budgets: Budgets = Budgets()
    checks: dict[str, Any] = {}  # each check declares its own settings
