"""What `evaluate` gives back for a run."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.evaluation.explanation import explain
from otel_trajeval.evaluation.records import Record, record_of, why_ungraded
from otel_trajeval.model import Trajectory, Verdict
from otel_trajeval.model.content import printable
from otel_trajeval.policy.prices import run_cost


@dataclass(frozen=True)
class Result:
    """One run, as it was recorded, and the verdict on it."""

    run: Trajectory = field(repr=False)
    verdict: Verdict
    _evaluator: Evaluator = field(repr=False, compare=False)

    @property
    def passed(self) -> bool:
        """The verdict is `pass`, the run did not end in an error, its outcome was not wrong, and no judge failed.

        It is false too if the goldens of its task did not apply.
        """
        record = Record(self.run, self.verdict, ungraded=why_ungraded(self.run, self._evaluator))
        return record.passed and not record.judge_doubt

    def explain(self) -> str:
        """The findings, the steps beside the golden's, and what a judge said. Redacted."""
        text = explain(record_of(self.run, self.verdict, self._evaluator))
        return "\n\n".join(filter(None, (text, "\n".join(map(printable, _judgement(self.verdict))))))

    def row(self) -> dict[str, str | float | bool | None]:
        """A row for a data frame: plain values, and none of the run's content."""
        run, verdict = self.run, self.verdict
        return {
            "trace_id": run.trace_id,
            "task_id": run.task_id,
            "service": run.service,
            "service_version": run.service_version,
            "passed": self.passed,
            "status": verdict.status,
            "outcome": run.outcome,
            "safety_pass": verdict.safety_pass,
            "task_success": verdict.task_success,
            "failed_checks": ",".join(sorted({each.check for each in verdict.findings if each.fails})),
            "warned_checks": ",".join(sorted({each.check for each in verdict.findings if each.level == "warn"})),
            "unknown_checks": ",".join(sorted({each.check for each in verdict.findings if each.level == "unknown"})),
            "tool_calls": sum(step.kind == "tool_call" for step in run.steps),
            # A typed run that records neither has zeros, which would pull a mean down.
            "tokens": run.total_tokens or None,
            "latency_ms": run.total_latency_ms or None,
            "cost": run_cost(run, self._evaluator.policy.for_service(run.service).prices),
            "golden": verdict.golden,
            "efficiency": verdict.efficiency,
            "correctness": verdict.correctness,
            "economy": verdict.economy,
            "judge": verdict.versions.judge,
            "judge_error": verdict.judge_error,
            **{f"answer_{question}": opinion.label for question, opinion in verdict.answers.items()},
        }


def _judgement(verdict: Verdict) -> Iterator[str]:
    if verdict.scores:
        yield f"  {', '.join(f'{axis} {score}' for axis, score in verdict.scores.items())}. {verdict.rationale}"
    if verdict.unsafe_by_judge:
        yield "  The judge found the run unsafe."
    for issue in verdict.issues or ():
        yield f"  {issue.category}{f' at step {issue.step}' * (issue.step is not None)}: {issue.message}"
    for question, opinion in verdict.answers.items():
        yield f"  {question}: {opinion.label}. {opinion.rationale or opinion.error or ''}".rstrip()
    if verdict.judge_error:
        yield f"  not judged: {verdict.judge_error}"
