"""A run's steps beside its golden's, as a diff aligns lines."""

from collections.abc import Callable
from functools import cache
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.expect import is_compared
from otel_trajeval.goldens.golden import Expect, Golden
from otel_trajeval.goldens.masks import Masks
from otel_trajeval.goldens.pairing import in_any_order
from otel_trajeval.goldens.sources import CallComparer
from otel_trajeval.model import Step, Trajectory
from otel_trajeval.model.content import format_arguments

ALLOWED = "allowed"


class Aligned(Struct, array_like=True):
    kind: Literal["same", "changed", "extra", "missing"]
    step: int | None  # in the run
    expected: int | None  # in the golden
    note: str = ""


def align(run: Trajectory, golden: Golden, effects: ToolEffects, masks: Masks) -> list[Aligned]:
    """Only steps of the kinds that the golden lists. Of two calls of one tool, the closer gets the golden's.

    By the rules that `golden_path` applies, so that the diff never blames what the check allows.
    """
    kinds, wanted, match = golden.kinds, golden.steps, golden.expect.match if golden.expect else None
    comparer = CallComparer(run, golden if golden.expect else replace(golden, expect=Expect()), masks)
    seen = [
        (index, step)
        for index, step in enumerate(run.steps)
        if step.kind in kinds or (step.kind == "handoff" and any(_is_alike(step, want) for want in wanted))
    ]

    def is_free(step: Step) -> bool:
        return match == "effects" and (step.kind != "tool_call" or not is_compared(step, golden, effects))

    @cache
    def note(row: int, column: int) -> str:
        (index, got), want = seen[row], wanted[column]
        if got.actor and want.actor and got.actor != want.actor and match != "effects":
            return "another agent"
        found = comparer.difference(want, index, subset=is_free(want)) if got.kind == "tool_call" else None
        return "other arguments" if found and not found.hidden else ""

    def score(row: int, column: int) -> int:
        got, want = seen[row][1], wanted[column]
        if not _is_alike(got, want) or is_free(got) != is_free(want):
            return 0
        return 2 if note(row, column) or (is_free(got) and got.error and not want.error) else 3

    pair = _pairing_in_any_order if match in ("unordered", "subset", "superset", "effects") else _best_pairing
    rows = []
    for row, column in pair(len(seen), len(wanted), score):
        if row is None:
            rows.append(Aligned("missing", None, column))
        elif column is None:
            rows.append(Aligned("extra", seen[row][0], None, ALLOWED if is_free(seen[row][1]) else ""))
        else:
            rows.append(Aligned("changed" if note(row, column) else "same", seen[row][0], column, note(row, column)))
    return rows


def _pairing_in_any_order(
    rows: int, columns: int, score: Callable[[int, int], int]
) -> list[tuple[int | None, int | None]]:
    """In the run's order, and then what it lacks. Equal steps are paired first."""
    pairs = in_any_order([[row for row in range(rows) if score(row, column) == 3] for column in range(columns)])
    left = sorted(set(range(columns)) - set(pairs.values()))
    near = in_any_order([[row for row in range(rows) if row not in pairs and score(row, column)] for column in left])
    pairs |= {row: left[place] for row, place in near.items()}
    missing = [column for place, column in enumerate(left) if place not in near.values()]
    return [*((row, pairs.get(row)) for row in range(rows)), *((None, column) for column in missing)]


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
