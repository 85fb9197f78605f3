"""Finds the most typical of several runs."""

from collections import Counter

from rapidfuzz.distance import Levenshtein

from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.free_text import is_free_text, is_generated
from otel_trajeval.model import Trajectory
from otel_trajeval.model.content import canonical, leaves

_COMPARED_PATHS = 100  # the most common ones


def path_of(run: Trajectory) -> tuple[str, ...]:
    return tuple(step.name or "?" for step in run.steps if step.kind in ("tool_call", "handoff"))


def effects_of(run: Trajectory, effects: ToolEffects) -> tuple[bytes, ...]:
    """Equal for runs that did the same to the world."""
    calls = []
    for step in run.steps:
        if step.kind == "tool_call" and not step.error and effects.has_effect(step):
            fixed = [leaf for leaf in leaves(step.args) if not is_free_text(*leaf) and not is_generated(*leaf)]
            calls.append(canonical([step.name, sorted(canonical([*leaf]).decode() for leaf in fixed)]))
    return tuple(sorted(calls))


def by_typicality(runs: list[Trajectory], effects: ToolEffects) -> list[Trajectory]:
    """Those with the most common effects first, and among them the path with the fewest edits to the others."""
    votes = Counter(effects_of(run, effects) for run in runs)
    paths = Counter(map(path_of, runs))
    common = paths.most_common(_COMPARED_PATHS)
    edits = {path: sum(Levenshtein.distance(path, other) * count for other, count in common) for path in paths}
    return sorted(runs, key=lambda run: (-votes[effects_of(run, effects)], edits[path_of(run)], len(path_of(run))))
