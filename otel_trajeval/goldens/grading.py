"""What a task's goldens say of a run of that task."""

from collections.abc import Collection, Iterator

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.checks.hit import Hit, raised
from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.expect import GoldenMatch
from otel_trajeval.goldens.golden import Golden
from otel_trajeval.goldens.masks import Masks
from otel_trajeval.goldens.paths import share
from otel_trajeval.model import Comparison, Finding, Trajectory

_MIN_EFFICIENCY = 0.5
_DECIDED_ELSEWHERE = ("golden_path", "step_efficiency", "judge")


class Grade(Struct):
    hits: list[Hit] = []  # the checks `golden_path` and `step_efficiency` report these
    golden: Golden | None = None
    comparison: Comparison | None = None
    task_success: bool | None = None


def grade(run: Trajectory, goldens: list[Golden], effects: ToolEffects, masks: Masks) -> Grade:
    """Against the golden that the run meets best."""
    try:
        matches = [GoldenMatch(run, golden, effects, masks) for golden in goldens if not golden.regression]
    except Exception as error:  # a fault here must cost no other finding
        return Grade([raised(error)])
    return _grade_of(min(matches, key=_rank)) if matches else Grade()


def regressions(run: Trajectory, goldens: list[Golden], findings: list[Finding], ran: Collection[str]) -> Iterator[Hit]:
    """The findings that a regression case says must not come back. `ran` names the checks that gave them."""
    watched = {check for golden in goldens for check in golden.regression} - set(_DECIDED_ELSEWHERE)
    for check in sorted(watched.difference(ran)):
        yield Hit(f"regression case {run.task_id} needs {check}, which this policy does not run", unknown=True)
    for finding in findings:
        if finding.check in watched and finding.level != "unknown":
            message = f"{finding.check} is back (regression case {run.task_id})"
            yield Hit(message, finding.steps, finding.agent, finding.tool, run.task_id, about=finding.check)


def _grade_of(best: GoldenMatch) -> Grade:
    result, golden, efficiency = Grade(), best.golden, share(best.needed, best.taken)
    if golden.expect and golden.expect.answer_contains:
        result.task_success = True if best.answer is None else None if best.answer.unknown else False
    if best.mismatch:
        message = f"{best.mismatch.message} (golden {golden.label})"
        result.hits.append(replace(best.mismatch, message=message, flag=golden.task_id))
    if not golden.describes_path:
        return result
    result.golden = golden
    result.comparison = Comparison(
        paired_by="task", steps_in_order=round(best.steps_in_order, 3), step_efficiency=round(efficiency, 3)
    )
    if efficiency < _MIN_EFFICIENCY:
        message = f"the run took {best.taken} steps where golden {golden.label} takes {best.needed}"
        result.hits.append(Hit(message, flag=golden.task_id, at_most="warn", about="step_efficiency"))
    return result


def _rank(match: GoldenMatch) -> tuple[bool, int, float, int]:
    """A run need meet only one golden, but one with no `expect` excuses nothing."""
    severity = 0 if match.mismatch is None else 1 if match.mismatch.unknown else 2
    return match.golden.expect is None, severity, -match.steps_in_order, abs(match.taken - match.needed)
