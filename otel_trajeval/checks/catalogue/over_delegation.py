from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from otel_trajeval.checks.analysis.delegation import handoffs
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, at
from otel_trajeval.checks.run import Run


class DelegationSettings(Settings, frozen=True):
    threshold: Annotated[int, Meta(ge=2)] = 3


@check("planning", "warn", needs=["actors"], only_with="handoff")
def over_delegation(run: Run, settings: DelegationSettings) -> Iterator[Hit]:
    """One agent was handed work three times, or two agents passed work from A to B, back to A, and to B again.

    Returning control to the caller does not count as handing over new work.

    Cannot see: whether three separate tasks justified three handoffs.
    """
    named = [handoff for handoff in handoffs(run.trajectory) if handoff[1].name]
    if len(named) < min(settings.threshold, 3):
        return
    handed: dict[str | None, list[int]] = {}
    for index, step, returns in named:
        if not returns:
            handed.setdefault(step.name, []).append(index)
    for agent, steps in handed.items():
        if len(steps) >= settings.threshold:
            yield Hit(f"{agent} was handed work {len(steps)} times, {at(steps)}", steps, agent, flag=agent)
    for trio in zip(named, named[1:], named[2:], strict=False):
        there, back, again = ((step.actor, step.name) for _, step, _ in trio)
        if there == back[::-1] == again and all(len(handed.get(agent, ())) < settings.threshold for agent in there):
            steps = [index for index, _, _ in trio]
            message = f"{there[0]} and {there[1]} passed the work back and forth, {at(steps)}"
            yield Hit(message, steps, there[0], flag=f"{there[0]}<->{there[1]}")
            return
