"""Tells handing work on from handing it back."""

from otel_trajeval.model import Step, Trajectory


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
