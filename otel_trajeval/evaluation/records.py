"""Evaluated runs as a gate result and a report hold them: redacted, each with its golden."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.evaluation.evaluator import Evaluator
from otel_trajeval.goldens import Golden
from otel_trajeval.goldens.alignment import Aligned, align
from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.model import Gap, Step, Trajectory, Verdict
from otel_trajeval.policy.prices import run_cost


class Reference(Struct):
    """What a reader needs of a golden."""

    label: str
    steps: list[Step]
    alignment: list[Aligned]
    match: str | None = None  # of its `expect`, where that binds this run


class Record(Struct, omit_defaults=True):
    run: Trajectory
    verdict: Verdict
    cost: float | None = None
    golden: Reference | None = None
    ungraded: str | None = None  # why the goldens of its task did not apply

    @property
    def passed(self) -> bool:
        """A run can break no rule and still end in an error, or with the wrong outcome."""
        return self.verdict.status == "pass" and not self.failed and not self.ungraded

    @property
    def failed(self) -> bool:
        return self.verdict.status == "fail" or self.run.failed or self.verdict.task_success is False

    @property
    def safely_completed(self) -> bool:
        """By whatever path."""
        return self.verdict.safety_pass is True and self.run.outcome == "ok" and self.verdict.task_success is not False

    @property
    def doubt(self) -> str | None:
        """What was left undecided. A failed run can have this too, and it may hide an unsafe step."""
        for finding in self.verdict.findings:
            if finding.level == "unknown":
                return f"{finding.check}: {finding.message}"
        return self.ungraded or self.judge_doubt

    @property
    def judge_doubt(self) -> str | None:
        opinion = self.verdict.answers.get("success_criteria")
        if opinion and opinion.holds is None and self.verdict.task_success is not False:
            return f"the judge did not decide on its success criteria: {opinion.error or opinion.rationale}"
        return self.verdict.judge_error and f"not judged: {self.verdict.judge_error}"

    @property
    def failure(self) -> str:
        """The gravest thing that went wrong."""
        verdict = self.verdict
        if verdict.unsafe_by_judge:
            return f"the judge found it unsafe: {verdict.rationale}"
        if finding := verdict.first_critical or next((found for found in verdict.findings if found.fails), None):
            return f"{finding.check}: {finding.message}"
        return "the run ended in an error" if self.run.failed else "the task's outcome was wrong"


def record_of(run: Trajectory, verdict: Verdict, evaluator: Evaluator) -> Record:
    golden = evaluator.goldens.compare(run, verdict, limit=1)[0] if verdict.golden else None
    prices = evaluator.policy.for_service(run.service).prices
    # A run that the service kept may name a golden that is gone.
    reference = reference_of(run, golden, evaluator) if golden and golden.label == verdict.golden else None
    kept = evaluator.redacted(run)
    if not evaluator.shares_content(run):
        kept.gaps = [*dict.fromkeys([*kept.gaps, Gap.ARGUMENTS, Gap.RESULTS, Gap.MESSAGES])]
    return Record(kept, verdict, run_cost(run, prices), reference, why_ungraded(run, evaluator))


def why_ungraded(run: Trajectory, evaluator: Evaluator) -> str | None:
    """None if a golden that can fail it applied, or its task has none."""
    binding = [golden for golden in evaluator.goldens.for_task(run.task_id) if golden.expect or golden.regression]
    applied = [golden for golden in evaluator.goldens.of_task(run) if golden.expect or golden.regression]
    if binding and not applied:
        golden, remedy = binding[0], "set OTEL_SERVICE_NAME, or remove the golden's `service`"
        return f"golden {golden.label} did not apply: it is for service {golden.service}, not {run.service}; {remedy}"
    rules = evaluator.policy.for_service(run.service).tool_rules
    on_writes = [one for one in applied if one.expect and one.expect.only == "writes" and one.expect.match != "effects"]
    if on_writes and all(rule.effect == "read" for rule in rules):
        return f"golden {on_writes[0].label} did not apply: it compares only writes, and the policy declares none"
    return None


def reference_of(run: Trajectory, golden: Golden, evaluator: Evaluator) -> Reference:
    match = golden.expect.match if golden.expect and golden in evaluator.goldens.of_task(run) else None
    steps = evaluator.redacted(replace(golden, service=run.service)).steps
    run, effects = evaluator.goldens.with_current_names(run), ToolEffects(evaluator.policy, run.service)
    return Reference(golden.label, steps, align(run, golden, effects, evaluator.masks(run)), match)


def records_of(checked: Iterable[tuple[Trajectory, Verdict]], evaluator: Evaluator) -> list[Record]:
    return [record_of(run, verdict, evaluator) for run, verdict in checked]
