"""A trajectory as checks see it: with its policy, and with what several checks need worked out once."""

from collections.abc import Callable

from msgspec import Struct

from otel_trajeval.checks.errors import Cause, cause_of
from otel_trajeval.checks.policy import Policy, ToolRule
from otel_trajeval.model import Step, Trajectory
from otel_trajeval.model.content import canonical, holds_mask


class Call(Struct, gc=False):
    """A tool call that ran, or may have."""

    index: int  # in the trajectory's steps
    step: Step
    rule: ToolRule
    key: bytes | None  # equal for equal arguments; None when they are hidden, even in part
    cause: Cause | None  # None when it succeeded

    @property
    def certain(self) -> bool:
        """False when the spans allow that it was a handoff, or never ran. Such a call is never accused."""
        return self.step.doubt is None

    @property
    def writes(self) -> bool:
        return self.rule.effect == "write"

    @property
    def actor(self) -> str:
        return self.step.actor or "an unnamed agent"

    @property
    def tool(self) -> str:
        return self.step.name or "an unnamed tool"


class Run:
    def __init__(self, trajectory: Trajectory, policy: Policy, rule_for: Callable[[str | None], ToolRule]) -> None:
        self.trajectory = trajectory
        self.policy = policy
        self.rule_for = rule_for
        self.calls = self._calls(trajectory.steps)

    def _calls(self, steps: list[Step]) -> list[Call]:
        return [
            Call(
                index,
                step,
                self.rule_for(step.name),
                None if step.args is None or holds_mask(step.args) else canonical(step.args),
                cause_of(step.error) if step.error else None,
            )
            for index, step in enumerate(steps)
            if step.kind == "tool_call" or (step.kind == "approval" and step.doubt)
        ]
