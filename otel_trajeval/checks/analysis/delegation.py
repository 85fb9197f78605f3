"""Tells handing work on from handing it back, and from calling a tool whose body runs an agent."""

from collections.abc import Callable
from functools import lru_cache
from typing import Final

from otel_trajeval.model import Step, Trajectory
from otel_trajeval.model.memo import Memo
from otel_trajeval.policy.format import ServicePolicy, ToolRule
from otel_trajeval.policy.globs import matches
from otel_trajeval.policy.loading import RuleFor

_MAX_AHEAD: Final = 200  # steps between a handoff and the start of its agent


def handoffs(run: Trajectory) -> list[tuple[int, Step, bool]]:
    """Each with its index, and whether it goes back to an agent that the work came from."""
    found = []
    came_from: dict[str | None, str | None] = {}
    for index, step in enumerate(run.steps):
        if step.kind == "handoff":
            returns = step.name is not None and came_from.get(step.actor) == step.name
            if not returns:
                came_from[step.name] = step.actor
            found.append((index, step, returns))
    return found


def is_plain_delegation(handoff: Step) -> bool:
    """Its tool's name or an argument names the agent, as in `transfer_to_billing`."""
    agent = _OF_NAMES.of(handoff.name or "")
    if not agent or agent in _OF_NAMES.of(handoff.via or ""):
        return bool(agent)
    return any(type(one) is str and len(one) < 200 and _letters(one) == agent for one in (handoff.args or {}).values())


class AgentTools:
    """Which of the tools that make handoffs a policy takes for tools."""

    def __init__(self, policy: ServicePolicy, rule_for: RuleFor) -> None:
        self._rule_for = rule_for
        self._described = [*policy.tools, *[tool for limit in policy.limits for tool in limit.tools]]
        self._waited_for: list[str] = []
        for rule in policy.tool_rules:
            self._waited_for += [entry if isinstance(entry, str) else entry.tool for entry in rule.requires]
            self._waited_for += rule.followed_by
        self._rule_of: Callable[[str], ToolRule | None] = lru_cache(4096)(self._find_rule)

    def rule(self, steps: list[Step], index: int) -> ToolRule | None:
        """None when the handoff at that index is nothing more."""
        handoff, tool = steps[index], steps[index].via or ""
        rule = self._rule_of(tool)
        if rule is None or tool in self._described:
            return rule
        # `transfer_*` is meant for money, and not for the transfer of a conversation.
        if is_plain_delegation(handoff) and not _runs_within(steps, index):
            return ToolRule() if tool in self._waited_for else None
        return rule

    def _find_rule(self, tool: str) -> ToolRule | None:
        if _is_singled_out(tool, self._described):
            return self._rule_for(tool)
        return ToolRule() if _is_singled_out(tool, self._waited_for) else None


def _is_singled_out(tool: str, patterns: list[str]) -> bool:
    return matches(tool, [pattern for pattern in patterns if _letters(pattern)])


def _runs_within(steps: list[Step], index: int) -> bool:
    handoff = steps[index]
    for step in steps[index + 1 : index + _MAX_AHEAD]:
        if step.kind == "agent_invoke" and step.name == handoff.name:
            # Some clocks tick in milliseconds.
            return handoff.end is not None and step.end is not None and step.end <= handoff.end + 0.001
    return False


def _letters(name: str) -> str:
    return "".join([letter for letter in name.lower() if letter.isalnum()])


_OF_NAMES: Final = Memo(_letters)
