"""Forwards the spans of failed and sampled runs, as they were received."""

from otel_trajeval.config.loading import Config
from otel_trajeval.otlp import spans_only
from otel_trajeval.service.outbox import items_for
from otel_trajeval.service.outputs.output import Report
from otel_trajeval.storage.state import OutboxItem


class TracesOutput:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._items: list[OutboxItem] = []

    def add(self, report: Report) -> None:
        if report.to_forward and (request := spans_only(b"".join(report.to_forward))):
            self._items += items_for(self._config, "traces", request)

    def flush(self) -> list[OutboxItem]:
        items, self._items = self._items, []
        return items
