"""Queues sampled runs for the judge."""

from otel_trajeval.config.loading import Config
from otel_trajeval.queues.job import Job, encode_job
from otel_trajeval.service.outbox import JUDGE_CHANNEL
from otel_trajeval.service.outputs.output import Report
from otel_trajeval.storage.state import OutboxItem


class JudgeOutput:
    def __init__(self, config: Config) -> None:
        self._evaluator, self._judge = config.evaluator, config.processor.judging
        self._items: list[OutboxItem] = []

    def add(self, report: Report) -> None:
        run, verdict, stratum = report.run, report.verdict, report.stratum
        if stratum and self._judge.judges(verdict, shares_content=self._evaluator.shares_content(run)):
            job = encode_job(Job(stratum=stratum, run=report.redacted(), verdict=verdict))
            self._items.append(OutboxItem(JUDGE_CHANNEL, job, run.trace_id))

    def flush(self) -> list[OutboxItem]:
        items, self._items = self._items, []
        return items
