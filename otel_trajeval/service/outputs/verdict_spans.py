"""Adds its verdict to each trace that is forwarded, and again when late spans change its findings."""

from otel_trajeval.config.loading import Config
from otel_trajeval.otlp import decode_spans
from otel_trajeval.service.outbox import items_for
from otel_trajeval.service.outputs.output import Report
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry.verdict_span import verdict_span


class VerdictSpansOutput:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._requests: list[bytes] = []

    def add(self, report: Report) -> None:
        record = report.record
        is_forwarded = record.forwarded or self._config.processor.forward == "all"
        if not is_forwarded or report.is_early or (report.is_late and not report.new_findings and not report.withdrawn):
            return
        spans = (span for fragment in reversed(report.fragments) for span in decode_spans(fragment))
        if root := next((span for span in spans if span.span_id.hex() == report.run.span_id), None):
            # A withdrawal takes one finding from `reported`, so this only grows.
            revision = len(record.reported) + 2 * len(record.withdrawn)
            self._requests.append(verdict_span(root, report.verdict, revision))

    def flush(self) -> list[OutboxItem]:
        requests, self._requests = self._requests, []
        return [item for request in requests for item in items_for(self._config, "traces", request)]
