"""Which tools change the world, for a golden that is strict on effects and loose on reads."""

from collections.abc import Collection

from otel_trajeval.checks.analysis.tool_names import kind_of
from otel_trajeval.model import Step
from otel_trajeval.policy.format import ToolRule
from otel_trajeval.policy.loading import PolicySet


class ToolEffects:
    """What the policy says of a tool comes first. Names decide only where it declares no write or egress at all."""

    def __init__(self, policy: PolicySet, service: str | None) -> None:
        self._policy, self._service, self.rule_for = policy, service, policy.rule_for(service)
        self.by_name = all(rule.effect == "read" for rule in policy.for_service(service).tool_rules)

    def is_declared(self, tool: str) -> bool:
        rules = self.rule_for(tool).with_cases()
        return any(rule.effect != "read" for rule in rules) or self._policy.sets_effect(self._service, tool)

    def rules_of(self, step: Step) -> list[ToolRule]:
        """Each that the call may fall under. A golden's step has no run, so only the step decides its case."""
        return self.rule_for(step.name).possible(lambda when: when.holds({}, step))[0]

    def has_effect(self, step: Step, writes: Collection[str] = ()) -> bool:
        """`writes` are the tools that a golden says are writes."""
        if not (tool := step.name):
            return True
        if self.is_declared(tool):
            return any(rule.effect != "read" for rule in self.rules_of(step))
        return tool in writes or (self.by_name and kind_of(tool) == "write")

    def is_unclear(self, tool: str, writes: Collection[str] = ()) -> bool:
        """It is taken for a read, and may not be one."""
        if self.is_declared(tool) or tool in writes:
            return False
        return kind_of(tool) == ("other" if self.by_name else "write")
