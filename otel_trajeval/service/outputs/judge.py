"""Queues sampled runs for the judge."""

from otel_trajeval.config.loading import Config
from otel_trajeval.queues.job import Job, Stratum, encode_job
from otel_trajeval.service.outbox import JUDGE_CHANNEL
from otel_trajeval.service.outputs.output import Report
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry.run_metrics import RunMetrics


class JudgeOutput:
    def __init__(self, config: Config, metrics: RunMetrics) -> None:
        self._evaluator, self._metrics = config.evaluator, metrics
        self._judge, self._judges_flagged = config.processor.judging, config.processor.sampling.flagged
        self._items: list[OutboxItem] = []

    def add(self, report: Report) -> None:
        run, verdict = report.run, report.verdict
        if report.is_late or not (report.is_sampled or (self._judges_flagged and verdict.status == "fail")):
            return
        stratum: Stratum = "uniform" if report.is_sampled else "flagged"
        self._metrics.sampled(run, stratum)
        if self._judge.judges(verdict, shares_content=self._evaluator.shares_content(run)):
            job = encode_job(Job(stratum=stratum, run=report.redacted(), verdict=verdict))
            self._items.append(OutboxItem(JUDGE_CHANNEL, job, run.trace_id))

    def flush(self) -> list[OutboxItem]:
        items, self._items = self._items, []
        return items
