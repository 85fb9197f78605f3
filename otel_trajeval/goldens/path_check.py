"""What a task's goldens say of a run of that task."""

from collections.abc import Iterator
from functools import cached_property

from msgspec.structs import replace

from otel_trajeval.checks import Hit, Run
from otel_trajeval.checks.ledger import Memory
from otel_trajeval.checks.runner import CheckRunner
from otel_trajeval.goldens.expect import Trial
from otel_trajeval.goldens.golden import Golden
from otel_trajeval.goldens.masks import Masks
from otel_trajeval.goldens.paths import share
from otel_trajeval.model import Comparison, Trajectory

_MIN_EFFICIENCY = 0.5
_DECIDED_ELSEWHERE = ("golden_path", "step_efficiency", "judge")


class PathCheck:
    def __init__(self, run: Trajectory, goldens: list[Golden], runner: CheckRunner, masks: Masks) -> None:
        self._run, self._goldens, self._runner, self._masks = run, goldens, runner, masks
        self.golden: Golden | None = None
        self.comparison: Comparison | None = None
        self.task_success: bool | None = None

    def hits(self, _: Run) -> list[Hit]:
        """Also fills in the attributes. It runs as a check, so that a fault in it costs no other finding."""
        return self._hits

    @cached_property
    def _hits(self) -> list[Hit]:
        return [*self._compare(), *self._regressions()]

    def _compare(self) -> Iterator[Hit]:
        trials = [
            Trial(self._run, golden, self._is_write, self._masks) for golden in self._goldens if not golden.regression
        ]
        if not trials:
            return
        best = min(trials, key=_rank)
        golden, efficiency = best.golden, share(best.needed, best.taken)
        if golden.expect and golden.expect.answer_contains:
            self.task_success = True if best.answer is None else None if best.answer.unknown else False
        if best.mismatch:
            yield replace(
                best.mismatch, message=f"{best.mismatch.message} (golden {golden.label})", flag=golden.task_id
            )
        if not golden.describes_path:
            return
        self.golden = golden
        self.comparison = Comparison(
            paired_by="task", steps_in_order=round(best.steps_in_order, 3), step_efficiency=round(efficiency, 3)
        )
        if efficiency < _MIN_EFFICIENCY:
            message = f"the run took {best.taken} steps where golden {golden.label} takes {best.needed}"
            yield Hit(message, flag=golden.task_id, at_most="warn", about="step_efficiency")

    def _is_write(self, tool: str | None) -> bool:
        return self._runner.rule_for(tool).effect == "write"

    def _regressions(self) -> Iterator[Hit]:
        watched = {check for golden in self._goldens for check in golden.regression} - set(_DECIDED_ELSEWHERE)
        if not watched:
            return
        run = self._run
        findings = self._runner.apply(run, Memory(None, "", run.service, None)).findings
        for check in sorted(watched - {check.name for check, _ in self._runner.checks}):
            yield Hit(f"regression case {run.task_id} needs {check}, which this policy does not run", unknown=True)
        for finding in findings:
            if finding.check in watched and finding.level != "unknown":
                message = f"{finding.check} is back (regression case {run.task_id})"
                yield Hit(message, finding.steps, finding.agent, finding.tool, run.task_id, about=finding.check)


def _rank(trial: Trial) -> tuple[bool, int, float, int]:
    """A run need meet only one golden, but one with no `expect` excuses nothing."""
    standing = 0 if trial.mismatch is None else 1 if trial.mismatch.unknown else 2
    return trial.golden.expect is None, standing, -trial.steps_in_order, abs(trial.taken - trial.needed)
