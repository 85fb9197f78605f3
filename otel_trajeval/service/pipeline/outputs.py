"""What follows from a closed trace: a verdict, metrics, events, a judge's job and a forwarded copy."""

import time
from collections.abc import Sequence

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.checks.ledger import Ledger
from otel_trajeval.config.loading import Config
from otel_trajeval.dialects import Reading
from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.otlp import spans_only
from otel_trajeval.policy.prices import run_cost
from otel_trajeval.queues.job import Job, Stratum, encode_job
from otel_trajeval.service.outbox import JUDGE_CHANNEL, items_for
from otel_trajeval.service.recent_writer import RecentWriter
from otel_trajeval.storage.recent import Kept
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry.events import Events
from otel_trajeval.telemetry.run_metrics import RunMetrics

_EXAMPLE_EVERY = 10  # seconds
_MAX_EXAMPLES = 200  # in that time


class Conclusions:
    def __init__(
        self,
        config: Config,
        metrics: RunMetrics,
        events: Events | None,
        ledger: Ledger,
        recent_writer: RecentWriter | None = None,
    ) -> None:
        self._config = config
        self._settings = config.processor
        self.forwards_kept_runs = self._settings.forward == "kept" and bool(config.routes.get("traces"))
        self._metrics = metrics
        self._events = events
        self._ledger = ledger
        self._items: list[OutboxItem] = []
        self._recent_writer = recent_writer
        self._kept: list[Kept] = []
        self._examples: set[tuple[str | None, ...]] = set()
        self._examples_since = time.monotonic()

    def read(self, trace_id: bytes, fragments: list[bytes], *, cut: bool) -> Reading:
        return self._config.evaluator.read(trace_id, fragments, cut=cut)

    def take_items(self) -> list[OutboxItem]:
        if self._recent_writer and self._kept:
            self._recent_writer.keep(self._kept)
            self._kept = []
        items, self._items = self._items, []
        if self._events and (events := self._events.take()):
            items += items_for(self._config, "logs", events)
        return items

    def passing_through(self, fragment: bytes) -> list[OutboxItem]:
        return items_for(self._config, "traces", fragment) if self._settings.forward == "all" else []

    def evaluate(self, run: Trajectory) -> Verdict:
        return self._config.evaluator.evaluate(run, ledger=self._ledger)

    def conclude(self, run: Trajectory, verdict: Verdict, record: ClosedRun, fragments: Sequence[bytes]) -> None:
        """Updates `record`, which for a reopened run says what has been reported already."""
        is_late = record.counted
        # Late spans can convict, but what they leave unknown changes no verdict that is already counted.
        news = [
            finding
            for finding in verdict.findings
            if finding.identity not in record.reported and not (is_late and finding.level == "unknown")
        ]
        record.reported = [*record.reported, *(finding.identity for finding in news)]
        is_sampled = self._settings.sampling.selects(bytes.fromhex(run.trace_id))
        redacted = None
        if self._recent_writer and (is_sampled or verdict.status == "fail" or self._is_example(run, news)):
            redacted = self._config.evaluator.redacted(run)
            self._kept.append(Kept(redacted, verdict, is_sampled))
        for finding in news:
            # An exemplar should name a run that `show --trace` can print.
            self._metrics.found(run, finding, exemplar=redacted is not None or self._recent_writer is None)
        if verdict.safety_pass is False and not record.unsafe:
            record.unsafe = True
            self._metrics.unsafe(run, verdict.first_critical)
        if self._events:
            self._events.found(run, verdict, news)

        if not is_late:
            record.counted = True
            prices = self._config.evaluator.policy.for_service(run.service).prices
            self._metrics.checked(run, verdict, run_cost(run, prices))
            if self._events and self._settings.events == "all":
                self._events.checked(run, verdict)
            if is_sampled or (self._settings.sampling.flagged and verdict.status == "fail"):
                self._send_to_judge(run, redacted, verdict, "uniform" if is_sampled else "flagged")

        is_kept = record.forwarded or is_sampled or verdict.status == "fail"
        if is_kept and self.forwards_kept_runs:
            unsent = fragments[len(record.refs) :] if record.forwarded else fragments
            if request := spans_only(b"".join(unsent)):
                self._items += items_for(self._config, "traces", request)
            record.forwarded = True

    def _is_example(self, run: Trajectory, findings: list[Finding]) -> bool:
        """Warnings can be on most runs, and redacting them all would cost more than checking them."""
        if not findings:
            return False
        if (now := time.monotonic()) - self._examples_since > _EXAMPLE_EVERY:
            self._examples, self._examples_since = set(), now
        kinds = {(run.service, finding.check, finding.level, finding.agent, finding.tool) for finding in findings}
        if len(self._examples) >= _MAX_EXAMPLES or self._examples >= kinds:
            return False
        self._examples.update(kinds)
        return True

    def _send_to_judge(self, run: Trajectory, redacted: Trajectory | None, verdict: Verdict, stratum: Stratum) -> None:
        self._metrics.sampled(run, stratum)
        evaluator = self._config.evaluator
        if self._settings.judging.judges(verdict, shares_content=evaluator.shares_content(run)):
            job = encode_job(Job(stratum=stratum, run=redacted or evaluator.redacted(run), verdict=verdict))
            self._items.append(OutboxItem(JUDGE_CHANNEL, job, run.trace_id))
