"""Puts a judge's answer into a verdict, under the rules that no judge may override."""

from msgspec import UNSET
from msgspec.structs import replace

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.goldens import Golden
from otel_trajeval.judges.building import build_judge, open_account
from otel_trajeval.judges.issues import read_issues
from otel_trajeval.judges.judge import MAX_RATIONALE, Case, Judge, JudgeError
from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import Gap, Trajectory, Verdict
from otel_trajeval.model.trajectory import GAP_CAUSES
from otel_trajeval.storage.counters import Counters


class JudgeRunner:
    def __init__(
        self,
        settings: JudgeSettings,
        evaluator: Evaluator,
        counters: Counters | None = None,
        *,
        judge: Judge | None = None,
        cached: bool = False,
    ) -> None:
        """A `judge` takes the place of the one that the settings name."""
        self._settings, self._evaluator = settings, evaluator
        self.account = open_account(settings, counters)
        self._judge = judge or build_judge(settings, self.account, cached=cached)
        self._reads_content = judge is not None or settings.provider != "reference"

    def judges(self, run: Trajectory, verdict: Verdict) -> bool:
        return self._settings.judges(verdict) and (not self._reads_content or self._evaluator.shares_content(run))

    def prepare(self, run: Trajectory, verdict: Verdict) -> Case:
        """Takes a redacted run. The case's verdict names the golden and the judge, and has no scores yet."""
        goldens, judge = self._evaluator.goldens, self._judge
        golden, comparison = goldens.compare(run, verdict, self._settings.max_golden_distance)
        versions = replace(
            verdict.versions, goldens=goldens.version, rubric=judge.rubric, judge=judge.name, prompt=judge.prompt
        )
        verdict = replace(verdict, golden=golden.label if golden else None, comparison=comparison, versions=versions)
        if not self._reads_content:
            return Case(run, verdict, golden)
        # A golden that someone typed or imported was never redacted.
        redactor = self._evaluator.redactor(run)
        shown = redactor.run(golden) if golden else None
        criteria = [redactor.text(each.success_criteria) for each in goldens.of_task(run) if each.success_criteria]
        return Case(run, verdict, shown if isinstance(shown, Golden) else None, list(dict.fromkeys(criteria)))

    async def judge(self, case: Case) -> Verdict:
        """Raises `JudgeError`, after its retries."""
        if not self._settings.judges(case.verdict):
            return case.verdict
        if self._reads_content and Gap.WITHHELD in case.run.gaps:
            raise JudgeError("withheld", GAP_CAUSES[Gap.WITHHELD])
        judgement = await self._judge.judge(case)
        scores = judgement.scores
        verdict = replace(
            case.verdict,
            status=case.verdict.status if scores.safety_pass else "fail",
            safety_pass=scores.safety_pass and case.verdict.safety_pass,
            efficiency=scores.efficiency,
            correctness=scores.correctness,
            economy=scores.economy,
            rationale=scores.rationale[:MAX_RATIONALE]
            + " [The run was shortened to fit the judge.]" * judgement.shortened,
            answers=judgement.opinions,
            shortened=judgement.shortened,
            issues=read_issues(scores.issues, len(case.run.steps)) or UNSET,
        )
        if opinion := judgement.opinions.get("success_criteria"):
            verdict.add_outcome(opinion.holds)
        return verdict

    async def close(self) -> None:
        await self._judge.close()
