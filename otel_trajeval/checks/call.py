"""A tool call as checks see it."""

from otel_trajeval.checks.errors import Cause, Failure
from otel_trajeval.model import Step
from otel_trajeval.policy.format import ToolRule


class Call:
    """A tool call that ran, or may have."""

    def __init__(
        self, index: int, step: Step, rule: ToolRule, key: bytes | None, failure: Failure | None, certain: bool
    ) -> None:
        self.index = index  # in the trajectory's steps, or in its history
        self.step = step
        self.rule = rule  # the tool's, or that of the case that the call falls under
        self.key = key  # equal for equal arguments, an idempotency key aside; None when they are hidden, even in part
        self.cause: Cause | None = failure.cause if failure else None  # None when it succeeded
        self._may_have_applied = failure is not None and failure.may_have_applied
        # False when the spans allow that it was a handoff, or never ran. Such a call is never accused.
        self.certain = certain

    @property
    def writes(self) -> bool:
        return self.rule.effect == "write"

    @property
    def sends(self) -> bool:
        return "egress" in self.rule.effects

    @property
    def brings_outside_text(self) -> bool:
        """What a mere write returns is the application's own word on it."""
        return not self.rule.trusted and self.rule.effects != {"write"}

    @property
    def took_effect(self) -> bool:
        """A receipt shows that a write was committed, whatever its caller was told."""
        return self.cause is None or self.step.receipt is not None

    @property
    def may_have_taken_effect(self) -> bool:
        return self.took_effect or self._may_have_applied

    @property
    def idempotency_key(self) -> str | None:
        argument = (self.step.args or {}).get(self.rule.idempotency_key or "")
        return self.step.idempotency_key or (None if argument in (None, "") else str(argument))

    @property
    def actor(self) -> str:
        return self.step.actor or "an unnamed agent"

    @property
    def tool(self) -> str:
        return self.step.name or "an unnamed tool"
