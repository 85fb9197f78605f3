"""Counts runs and findings."""

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.policy.prices import run_cost
from otel_trajeval.service.outputs.output import Report
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry.run_metrics import RunMetrics


class MetricsOutput:
    def __init__(self, evaluator: Evaluator, metrics: RunMetrics) -> None:
        self._evaluator, self._metrics = evaluator, metrics

    def add(self, report: Report) -> None:
        run, verdict = report.run, report.verdict
        for finding in report.new_findings:
            self._metrics.found(run, finding, exemplar=report.is_exemplar)
        for finding in report.withdrawn:
            self._metrics.withdrew(run, finding)
        if report.is_newly_unsafe:
            self._metrics.unsafe(run, verdict.first_critical)
        for other, late in report.blamed:
            for finding in late.findings:
                self._metrics.found(other, finding)
        for other, late in {one.trace_id: (one, its) for one, its in report.blamed if its.first_critical}.values():
            self._metrics.unsafe(other, late.first_critical)
        if not report.is_late:
            prices = self._evaluator.policy.for_service(run.service).prices
            self._metrics.checked(run, verdict, run_cost(run, prices))

    def flush(self) -> list[OutboxItem]:
        return []
