"""What each agent did and when, and whether it was ever idle for long enough to hide a model call."""

from bisect import bisect_right
from itertools import pairwise
from typing import Final

from otel_trajeval.dialects.calls import Agent, ModelCall, ToolCall

_LONG_IDLE: Final = 200_000_000  # nanoseconds; a slow model is never this quick, and a checkpoint is quicker
_LONG_IDLE_UNMEASURED: Final = 50_000_000  # with no model call to go by
_FOR_EVER: Final = 1 << 60


class Timeline:
    def __init__(self, agent: Agent | None) -> None:
        self.agent = agent
        self.models: list[ModelCall] = []  # in time order, without those that its tools made
        self.calls: list[ToolCall] = []
        self.children: list[Agent] = []

    def busy(self) -> list[tuple[int, int]]:
        spans = [model.nodes[-1].span for model in self.models]
        times = [(span.start, span.end) for span in spans]
        times += [(call.start, call.end) for call in self.calls if call.node]
        return sorted(times + [(child.order[0], child.end) for child in self.children])


class Timelines:
    def __init__(self, agents: list[Agent], models: list[ModelCall], calls: list[ToolCall]) -> None:
        self.of: dict[Agent | None, Timeline] = {agent: Timeline(agent) for agent in (None, *agents)}
        shortest = _FOR_EVER
        for model in models:
            if not model.is_aside:
                self.of[model.agent].models.append(model)
            if model.error is None:
                shortest = min(shortest, model.nodes[-1].span.end - model.nodes[-1].span.start)
        for call in calls:
            self.of[call.agent].calls.append(call)
        for agent in agents:
            self.of[agent.parent].children.append(agent)
        self._room = _LONG_IDLE_UNMEASURED if shortest == _FOR_EVER else min(shortest // 4, _LONG_IDLE)
        self._ample_room = shortest
        self._ends: list[int] | None = None

    def has_room(self, timeline: Timeline, start: int, end: int, *, ample: bool = False) -> bool:
        """Whether a model call whose span was lost would fit somewhere between these times.

        It only bears out another sign. With no other sign the room must be `ample`: as long as a call that was seen.
        """
        room = self._ample_room if ample else self._room
        if end - start < room:
            return False
        for busy_from, busy_until in timeline.busy():
            if busy_from >= end:
                break
            if busy_from - start >= room:
                return True
            start = max(start, busy_until)
        return end - start >= room

    def lingers(self, timeline: Timeline, ended: int, end: int) -> bool:
        """Whether a model call would fit after its last work, with the pause that the agent makes before and after."""
        pauses = [max(later[0] - earlier[1], 0) for earlier, later in pairwise(timeline.busy())]
        return self.has_room(timeline, ended + 2 * min(pauses, default=0), end)

    def start_of(self, timeline: Timeline) -> int:
        """With no span of its own, an agent may have begun as soon as the work before it ended."""
        if timeline.agent and timeline.agent.node:
            return timeline.agent.node.start
        if self._ends is None:
            self._ends = sorted([end for each in self.of.values() for _, end in each.busy()])
        first = timeline.models[0].nodes[-1]
        earlier = bisect_right(self._ends, first.start)
        return self._ends[earlier - 1] if earlier else first.lineage()[0].start
