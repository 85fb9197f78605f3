"""What follows from a closed trace: a verdict, metrics, events, a judge's job and a forwarded copy."""

from collections.abc import Sequence

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.checks.ledger import Ledger
from otel_trajeval.dialects import Reading
from otel_trajeval.model import Trajectory, Verdict
from otel_trajeval.otlp import Span, spans_only
from otel_trajeval.queues.job import Job, Stratum, encode_job
from otel_trajeval.service.config import Config
from otel_trajeval.service.delivery import JUDGE_CHANNEL, parcels_for
from otel_trajeval.service.events import Events
from otel_trajeval.service.run_metrics import RunMetrics
from otel_trajeval.storage.state import Parcel


class Conclusions:
    def __init__(self, config: Config, metrics: RunMetrics, events: Events | None, ledger: Ledger) -> None:
        self._config = config
        self._settings = config.processor
        self._metrics = metrics
        self._events = events
        self._ledger = ledger
        config.evaluator.hash_key = self._settings.hash_key or ""
        self._parcels: list[Parcel] = []

    def read(self, trace_id: bytes, spans: list[Span], *, cut: bool) -> Reading:
        return self._config.evaluator.read(trace_id, spans, cut=cut)

    def take_parcels(self) -> list[Parcel]:
        parcels, self._parcels = self._parcels, []
        if self._events and (events := self._events.take()):
            parcels += parcels_for(self._config, "logs", events)
        return parcels

    def passing_through(self, fragment: bytes) -> list[Parcel]:
        return parcels_for(self._config, "traces", fragment) if self._settings.forward == "all" else []

    def conclude(self, run: Trajectory, record: ClosedRun, fragments: Sequence[bytes], already_read: int) -> None:
        """Updates `record`, which for a reopened run says what has been reported already."""
        verdict = self._config.evaluator.evaluate(run, ledger=self._ledger)
        is_late = record.counted
        # Late spans can convict, but what they leave unknown changes no verdict that is already counted.
        news = [
            finding
            for finding in verdict.findings
            if finding.identity not in record.reported and not (is_late and finding.level == "unknown")
        ]
        record.reported = [*record.reported, *(finding.identity for finding in news)]
        for finding in news:
            self._metrics.found(run, finding)
        if verdict.safety_pass is False and not record.unsafe:
            record.unsafe = True
            self._metrics.unsafe(run, verdict.first_critical)
        if self._events:
            self._events.found(run, verdict, news)

        is_sampled = self._settings.sampling.selects(bytes.fromhex(run.trace_id))
        if not is_late:
            record.counted = True
            self._metrics.checked(run, verdict)
            if self._events and self._settings.events == "all":
                self._events.checked(run, verdict)
            if is_sampled or (self._settings.sampling.flagged and verdict.status == "fail"):
                self._send_to_judge(run, verdict, "uniform" if is_sampled else "flagged")

        is_kept = record.forwarded or is_sampled or verdict.status == "fail"
        if is_kept and self._settings.forward == "kept" and self._config.routes.get("traces"):
            unsent = fragments[already_read:] if record.forwarded else fragments
            if request := spans_only(b"".join(unsent)):
                self._parcels += parcels_for(self._config, "traces", request)
            record.forwarded = True

    def _send_to_judge(self, run: Trajectory, verdict: Verdict, stratum: Stratum) -> None:
        self._metrics.sampled(run, stratum)
        evaluator = self._config.evaluator
        if self._settings.judging.judges(verdict, shares_content=evaluator.shares_content(run)):
            job = encode_job(Job(stratum=stratum, run=evaluator.redacted(run), verdict=verdict))
            self._parcels.append(Parcel(JUDGE_CHANNEL, job, run.trace_id))
