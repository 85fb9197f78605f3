"""A run's path as a golden sees it, and how far two paths are apart."""

from itertools import groupby
from typing import NamedTuple

from otel_trajeval.goldens.golden import Golden
from otel_trajeval.model import Trajectory


class View(NamedTuple):
    """What both a golden and a run record."""

    kinds: frozenset[str]
    actors: bool


def names_actors(run: Trajectory) -> bool:
    return all(step.actor for step in run.steps if step.kind in ("tool_call", "handoff"))


def view_of(golden: Golden, *, actors: bool) -> View:
    return View(golden.kinds, actors and bool(golden.steps) and names_actors(golden))


def signatures(run: Trajectory, view: View) -> list[str]:
    """`actor:kind:name` for each step. A model's name is left out: changing the model changes no path."""
    return [
        f"{step.actor if view.actors else ''}:{step.kind}:{'' if step.kind == 'llm_call' else step.name}"
        for step in run.steps
        if step.kind in view.kinds
    ]


def both_signatures(run: Trajectory, golden: Golden) -> tuple[list[str], list[str]]:
    view = view_of(golden, actors=names_actors(run))
    return signatures(run, view), signatures(golden, view)


def without_repeats(path: list[str]) -> list[str]:
    """A run that loops on one call is still the same task, and the divergence reports the loop."""
    return [signature for signature, _ in groupby(path)]


def step_counts(run: Trajectory, golden: Golden) -> tuple[int, int]:
    """The run's and the golden's: tool calls, handoffs if the golden lists any, and the answer."""
    kinds = golden.kinds & {"tool_call", "handoff"}
    answered = run.step_count - sum(step.kind in ("tool_call", "handoff") for step in run.steps)
    taken, needed = (sum(step.kind in kinds for step in each.steps) for each in (run, golden))
    # Typed goldens seldom spell out their answer.
    return taken + answered, needed + (answered or golden.final_answer is not None)


def share(part: float, whole: float) -> float:
    return min(1.0, part / whole) if whole else 1.0
