"""Forwards the spans of failed and sampled runs, as they were received."""

from otel_trajeval.config.loading import Config
from otel_trajeval.exporters.delivery import REQUEST_SIZE
from otel_trajeval.otlp import spans_only
from otel_trajeval.service.outbox import items_for
from otel_trajeval.service.outputs.output import Report
from otel_trajeval.storage.state import OutboxItem


class TracesOutput:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._items: list[OutboxItem] = []

    def add(self, report: Report) -> None:
        # A large run goes a few fragments at a time, so that it is not copied whole.
        seen: set[bytes] = set()
        request = bytearray()
        for number, fragment in enumerate(report.to_forward, 1):
            request += spans_only(fragment, seen)
            if request and (len(request) >= REQUEST_SIZE or number == len(report.to_forward)):
                self._items += items_for(self._config, "traces", bytes(request))
                request.clear()

    def flush(self) -> list[OutboxItem]:
        items, self._items = self._items, []
        return items
