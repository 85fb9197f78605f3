"""Sends an event for each finding and withdrawal, and with `events: all` for each run."""

from otel_trajeval.config.loading import Config
from otel_trajeval.service.outbox import items_for
from otel_trajeval.service.outputs.output import Report
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry.events import Events


class EventsOutput:
    def __init__(self, config: Config, events: Events) -> None:
        self._config, self._events = config, events

    def add(self, report: Report) -> None:
        run, verdict, withdrawals = report.run, report.verdict, report.record.withdrawn
        self._events.withdrew(run, verdict, report.withdrawn, withdrawals)
        self._events.found(run, verdict, report.new_findings, withdrawals)
        for other, late in report.blamed:
            self._events.found(other, late, late.findings)
        if report.is_first_verdict and self._config.processor.events == "all":
            self._events.checked(run, verdict)

    def flush(self) -> list[OutboxItem]:
        request = self._events.take()
        return items_for(self._config, "logs", request) if request else []
