"""What the metrics count of a report. Checkers make it, and the process that holds the metrics counts it."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.evaluation import Checked
from otel_trajeval.model import Finding, Step, Trajectory, Verdict
from otel_trajeval.policy.prices import run_cost
from otel_trajeval.queues.job import Stratum
from otel_trajeval.service.outputs import Report
from otel_trajeval.telemetry.run_metrics import RunMetrics


class Tally(Struct, kw_only=True):
    run: Trajectory
    verdict: Verdict
    counts_the_run: bool
    cost: float | None
    stratum: Stratum | None
    new_findings: list[Finding]
    withdrawn: Sequence[Finding]
    is_newly_unsafe: bool
    newly_exempted: Sequence[tuple[str, str, int]]
    blamed: Sequence[Checked]
    is_exemplar: bool

    def drop_content(self) -> None:
        """Before it is sent to another process. Model calls are most steps, and pickle writes a repeated one once."""
        named = {finding.steps[-1] for finding in self.verdict.findings if finding.steps}
        steps = [
            _ANY_MODEL_CALL
            if step.kind == "llm_call" and index not in named
            else replace(step, args=None, output=None, schema=None, error=step.error and "error")
            for index, step in enumerate(self.run.steps)
        ]
        self.run = replace(
            self.run, instructions=[], query=None, final_answer=None, state=None, history=[], steps=steps
        )

    def count(self, metrics: RunMetrics) -> None:
        run, verdict = self.run, self.verdict
        for finding in self.new_findings:
            metrics.found(run, finding, exemplar=self.is_exemplar)
        for finding in self.withdrawn:
            metrics.withdrew(run, finding)
        for check, level, count in self.newly_exempted:
            metrics.exempted(run, check, level, count)
        if self.is_newly_unsafe:
            metrics.unsafe(run, verdict.first_critical)
        for other, late in self.blamed:
            for finding in late.findings:
                metrics.found(other, finding)
        for other, late in {one.trace_id: (one, its) for one, its in self.blamed if its.first_critical}.values():
            metrics.unsafe(other, late.first_critical)
        if self.counts_the_run:
            metrics.checked(run, verdict, self.cost)
        if self.stratum:
            metrics.sampled(run, self.stratum)


_ANY_MODEL_CALL = Step("llm_call", None, None)


def tally_of(report: Report) -> Tally:
    run = report.run
    return Tally(
        run=run,
        verdict=report.verdict,
        counts_the_run=report.is_first_verdict,
        cost=run_cost(run, report.evaluator.policy.for_service(run.service).prices),
        stratum=report.stratum,
        new_findings=report.new_findings,
        withdrawn=report.withdrawn,
        is_newly_unsafe=report.is_newly_unsafe,
        newly_exempted=report.newly_exempted,
        blamed=report.blamed,
        is_exemplar=report.is_exemplar,
    )
