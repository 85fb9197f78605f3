"""Finds goldens whose agents or tools no longer occur."""

from collections import defaultdict
from collections.abc import Iterable

from otel_trajeval.goldens.golden import Golden
from otel_trajeval.model import Trajectory

Name = tuple[str, str]  # `agent` or `tool`, and its name


class SeenNames:
    """The agents and tools that some runs used, by service."""

    def __init__(self, runs: Iterable[Trajectory]) -> None:
        self.runs = 0
        self._seen: defaultdict[str | None, set[Name]] = defaultdict(set)
        for run in runs:
            self.runs += 1
            self._seen[run.service] |= _names(run)

    def missing(self, golden: Golden) -> list[Name] | None:
        """None when no run was of its service, so that nothing can be said."""
        seen = [
            names
            for service, names in self._seen.items()
            if golden.service is None or service in (None, golden.service)
        ]
        if not seen:
            return None
        # Other formats list an agent that is used as a tool among the tool calls.
        return sorted(name for name in _names(golden) if not any({name, ("agent", name[1])} & names for names in seen))


def _names(run: Trajectory) -> set[Name]:
    names = set()
    for step in run.steps:
        agents = (step.actor, step.name if step.kind in ("handoff", "agent_invoke") else None)
        tools = (step.via, step.name if step.kind in ("tool_call", "approval") else None)
        if step.kind != "user_message":
            names |= {("agent", name) for name in agents if name} | {("tool", name) for name in tools if name}
    return names
