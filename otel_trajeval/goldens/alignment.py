"""A run's steps beside its golden's, as a diff aligns lines."""

from collections.abc import Callable
from functools import cache
from typing import Literal

from msgspec import Struct

from otel_trajeval.goldens.arguments import difference, modes_for
from otel_trajeval.goldens.golden import Expect, Golden
from otel_trajeval.goldens.masks import Masks
from otel_trajeval.model import Step, Trajectory
from otel_trajeval.model.content import format_arguments


class Aligned(Struct, array_like=True):
    kind: Literal["same", "changed", "extra", "missing"]
    step: int | None  # in the run
    expected: int | None  # in the golden
    note: str = ""


def align(run: Trajectory, golden: Golden, masks: Masks) -> list[Aligned]:
    """Only steps of the kinds that the golden lists. Of two calls of one tool, the closer gets the golden's."""
    kinds, wanted = golden.kinds, golden.steps
    seen = [
        (index, step)
        for index, step in enumerate(run.steps)
        if step.kind in kinds or (step.kind == "handoff" and any(_is_alike(step, want) for want in wanted))
    ]

    @cache
    def note(row: int, column: int) -> str:
        return _difference(seen[row][1], wanted[column], golden, masks)

    def score(row: int, column: int) -> int:
        return 0 if not _is_alike(seen[row][1], wanted[column]) else 2 if note(row, column) else 3

    rows = []
    for row, column in _best_pairing(len(seen), len(wanted), score):
        if row is None:
            rows.append(Aligned("missing", None, column))
        elif column is None:
            rows.append(Aligned("extra", seen[row][0], None))
        else:
            rows.append(Aligned("changed" if note(row, column) else "same", seen[row][0], column, note(row, column)))
    return rows


def _best_pairing(rows: int, columns: int, score: Callable[[int, int], int]) -> list[tuple[int | None, int | None]]:
    """Needleman and Wunsch's, where a gap costs nothing."""
    best = [[0] * (columns + 1) for _ in range(rows + 1)]
    for row in reversed(range(rows)):
        for column in reversed(range(columns)):
            best[row][column] = max(
                best[row + 1][column + 1] + score(row, column), best[row + 1][column], best[row][column + 1]
            )
    pairs: list[tuple[int | None, int | None]] = []
    row = column = 0
    while row < rows and column < columns:
        if (gain := score(row, column)) and best[row][column] == best[row + 1][column + 1] + gain:
            pairs.append((row, column))
            row, column = row + 1, column + 1
        elif best[row][column] == best[row][column + 1]:
            pairs.append((None, column))
            column += 1
        else:
            pairs.append((row, None))
            row += 1
    return [*pairs, *((None, rest) for rest in range(column, columns)), *((rest, None) for rest in range(row, rows))]


def _is_alike(got: Step, want: Step) -> bool:
    if got.kind == "handoff" and want.kind == "tool_call":  # as other formats list an agent that is used as a tool
        return want.name is not None and want.name in (got.via, got.name)
    return got.kind == want.kind and (got.kind == "llm_call" or want.name in (None, got.name))


def _difference(got: Step, want: Step, golden: Golden, masks: Masks) -> str:
    """By the rules that `golden_path` applies, so that the diff never blames what the check allows."""
    if got.actor and want.actor and got.actor != want.actor:
        return "another agent"
    if got.kind != "tool_call" or want.args is None:
        return ""
    found = difference(want.args, got.args, modes_for(want.name, golden.expect or Expect()), masks)
    return "other arguments" if found and not found.hidden else ""


def format_step(step: Step) -> str:
    """One step on one line."""
    name = step.name or "?"
    if step.kind in ("tool_call", "approval"):
        return f"{step.decision or 'requested'} " * (step.kind == "approval") + f"{name}({format_arguments(step.args)})"
    forms = {
        "handoff": "handoff to {}",
        "llm_call": "model {}",
        "agent_invoke": "{} starts",
        "retrieval": "retrieval {}",
    }
    return forms.get(step.kind, "user message").format(name)
