"""Compares a call's arguments with a golden's."""

from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from otel_trajeval.goldens.free_text import is_free_text
from otel_trajeval.goldens.golden import ArgumentMode, Expect
from otel_trajeval.goldens.masks import HASHED, REFERENCE, Masks
from otel_trajeval.model.content import holds_mask
from otel_trajeval.model.trajectory import UNNAMED_ARGUMENT
from otel_trajeval.policy.globs import by_specificity

Modes = dict[str, ArgumentMode]  # by dotted key; `*` is the tool's own
WasGiven = Callable[[str, str, Any], bool | None]  # takes a key, a text with references and the value seen
ABSENT: Any = object()


class Difference(Struct):
    path: tuple[str, ...]
    expected: Any
    seen: Any
    hidden: bool = False  # the value was masked or not recorded, so it may be the right one


def modes_for(tool: str | None, expect: Expect) -> Modes:
    if isinstance(expect.args, str):
        return {"*": expect.args}
    modes: Modes = {"*": "exact"}
    for pattern in by_specificity(tool or "", expect.args):
        entry = expect.args[pattern]
        modes |= {"*": entry} if isinstance(entry, str) else entry
    return modes


def difference(
    expected: dict[str, Any],
    seen: dict[str, Any] | None,
    modes: Modes,
    masks: Masks,
    was_given: WasGiven | None = None,
    *,
    lenient: bool = False,
) -> Difference | None:
    """A certain one, if there is one. With `lenient`, null means left out, and free text may be added."""
    if seen is None:
        is_compared = modes["*"] == "exact" or any(modes.get(key, modes["*"]) != "ignore" for key in expected)
        return Difference((), expected, None, hidden=True) if is_compared else None
    if UNNAMED_ARGUMENT in seen and (unmatched := [key for key in expected if key not in seen]):
        seen = {unmatched[0] if key == UNNAMED_ARGUMENT else key: value for key, value in seen.items()}
    hidden = None
    for found in _differences(expected, seen, (), modes["*"], modes, masks):
        if lenient and _is_harmless(found, modes):
            continue
        if was_given and type(found.expected) is str and found.seen is not ABSENT and REFERENCE.search(found.expected):
            if is_right := was_given(found.path[-1], found.expected, found.seen):
                continue
            found.hidden = is_right is None
        if not found.hidden:
            return found
        hidden = found
    return hidden


def _is_harmless(found: Difference, modes: Modes) -> bool:
    if found.expected is not ABSENT:
        return found.expected is None and found.seen is ABSENT
    return ".".join(found.path) not in modes and (found.seen is None or is_free_text(found.path[-1], found.seen))


def _differences(
    expected: Any, seen: Any, path: tuple[str, ...], mode: ArgumentMode, modes: Modes, masks: Masks
) -> Iterator[Difference]:
    if type(expected) is dict and type(seen) is dict:
        for key in expected | seen:
            inner = modes.get(".".join((*path, key)), mode)
            # Under `subset`, a key that the golden leaves out is free unless it has a mode of its own.
            if key in expected or inner == "exact":
                yield from _differences(
                    expected.get(key, ABSENT), seen.get(key, ABSENT), (*path, key), inner, modes, masks
                )
    elif type(expected) is list and type(seen) is list and len(expected) == len(seen):
        for pair in zip(expected, seen, strict=True):
            yield from _differences(*pair, path, mode, modes, masks)
    elif mode != "ignore" and not _is_same(expected, seen, path[-1], masks):
        is_masked = type(seen) is str and (holds_mask(seen) or HASHED.search(seen) is not None)
        yield Difference(path, expected, seen, hidden=is_masked and expected is not ABSENT)


def _is_same(expected: Any, seen: Any, key: str, masks: Masks) -> bool:
    if expected is ABSENT or seen is ABSENT:
        return False
    if expected == seen and (type(expected) is bool) == (type(seen) is bool):
        return True
    return (type(expected) is str and holds_mask(expected)) or masks.same_kind(key, expected, seen)
