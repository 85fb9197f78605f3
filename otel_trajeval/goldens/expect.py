"""Whether a run of a known task meets its golden's `expect`."""

from collections.abc import Callable

from msgspec import Struct

from otel_trajeval.goldens.golden import Expect, Golden
from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import canonical, holds_mask

_Call = tuple[int, Step]
_Fits = Callable[[Step, Step], bool]


class Mismatch(Struct):
    message: str
    steps: list[int] = []
    unknown: bool = False  # what the spans hide could make it a match


def unmet(run: Trajectory, golden: Golden, is_write: Callable[[str | None], bool]) -> Mismatch | None:
    expect = golden.expect
    if expect is None:
        return None

    def compared(trajectory: Trajectory) -> list[_Call]:
        calls = [(index, step) for index, step in enumerate(trajectory.steps) if step.kind == "tool_call"]
        return [call for call in calls if expect.only != "writes" or (is_write(call[1].name) and not call[1].error)]

    wanted, seen = [step for _, step in compared(golden)], compared(run)
    lenient = _compare(expect, wanted, seen, lambda want, got: _fits(want, got, expect) is not False)
    if lenient is not None:
        lenient.unknown = not lenient.steps and bool(run.structural_gaps)
        return lenient
    if expect.max_steps is not None and run.step_count > expect.max_steps:
        return Mismatch(f"the run took {run.step_count} steps; at most {expect.max_steps} were expected")
    for text in expect.answer_contains:
        if text.casefold() not in (run.final_answer or "").casefold():
            hidden = run.final_answer is None and (Gap.MESSAGES in run.gaps or bool(run.structural_gaps))
            return Mismatch(f"the answer does not contain {text!r}", unknown=hidden)
    if _compare(expect, wanted, seen, lambda want, got: _fits(want, got, expect) is True):
        return Mismatch("the calls cannot be compared, as their actors or arguments are hidden", unknown=True)
    return None


def _fits(want: Step, got: Step, expect: Expect) -> bool | None:
    """None when the part that would tell is hidden."""
    if any(a and b and a != b for a, b in ((want.name, got.name), (want.actor, got.actor))):
        return False
    compares_args = want.args is not None and expect.args != "ignore"
    if compares_args and got.args is not None and _differing_key(want, got, expect) is not None:
        return False
    hidden = (
        got.name is None
        or (want.actor and not got.actor)
        or (compares_args and (got.args is None or holds_mask(got.args)))
    )
    return None if hidden else True


def _differing_key(want: Step, got: Step, expect: Expect) -> str | None:
    wanted, given = want.args or {}, got.args or {}
    for key in wanted if expect.args == "subset" else {**wanted, **given}:
        if key not in wanted or key not in given:
            return key
        if not holds_mask(given[key]) and canonical(wanted[key]) != canonical(given[key]):
            return key
    return None


def _compare(expect: Expect, wanted: list[Step], seen: list[_Call], fits: _Fits) -> Mismatch | None:
    pair = _pair_in_order if expect.match in ("subsequence", "exact") else _pair_optimally
    paired = pair(wanted, [step for _, step in seen], fits)
    spare = [call for place, call in enumerate(seen) if place not in paired]
    found = set(paired.values())
    missing = next((want for place, want in enumerate(wanted) if place not in found), None)
    if missing is not None and expect.match != "subset":
        for index, got in spare:
            if got.name == missing.name and not fits(missing, got):
                key = None if missing.args is None or got.args is None else _differing_key(missing, got, expect)
                what = f"argument {key!r} differs" if key else f"it was expected from {missing.actor}"
                return Mismatch(f"{got.actor} called {got.name} at step {index}, but {what}", [index])
        order = " in that order" if pair is _pair_in_order else ""
        return Mismatch(f"the expected call of {missing.name} by {missing.actor} was not made{order}")
    if spare and expect.match in ("exact", "unordered", "subset"):
        index, got = spare[0]
        return Mismatch(f"{got.actor} called {got.name} at step {index}, which was not expected", [index])
    return None


def _pair_in_order(wanted: list[Step], seen: list[Step], fits: _Fits) -> dict[int, int]:
    """Places in `seen` to places in `wanted`. For a subsequence the earliest fit is always a best one."""
    paired: dict[int, int] = {}
    for place, got in enumerate(seen):
        if len(paired) < len(wanted) and fits(wanted[len(paired)], got):
            paired[place] = len(paired)
    return paired


def _pair_optimally(wanted: list[Step], seen: list[Step], fits: _Fits) -> dict[int, int]:
    """A maximum bipartite matching, by augmenting paths."""
    options = [[place for place, got in enumerate(seen) if fits(want, got)] for want in wanted]
    paired: dict[int, int] = {}

    def seat(want: int, tried: set[int]) -> bool:
        for place in sorted(options[want], key=paired.__contains__):
            if place not in tried:
                tried.add(place)
                if place not in paired or seat(paired[place], tried):
                    paired[place] = want
                    return True
        return False

    for want in range(len(wanted)):
        seat(want, set())
    return paired
