"""Stores the runs that `show --trace` prints: failed and sampled ones, and examples of the other findings."""

import time

from otel_trajeval.service.outputs.output import Report
from otel_trajeval.service.recent_writer import RecentWriter
from otel_trajeval.storage.recent import RecentEntry
from otel_trajeval.storage.state import OutboxItem

_EXAMPLE_EVERY = 10  # seconds
_MAX_EXAMPLES = 200  # in that time


class RecentOutput:
    def __init__(self, writer: RecentWriter) -> None:
        self._writer = writer
        self._entries: list[RecentEntry] = []
        self._examples: set[tuple[str | None, ...]] = set()
        self._examples_since = time.monotonic()

    def add(self, report: Report) -> None:
        # An exemplar should name a run that `show --trace` can print.
        report.is_exemplar = False
        if report.is_late and _would_lose_evidence(report):
            return
        if report.is_sampled or report.verdict.status == "fail" or report.withdrawn or self._is_example(report):
            self._entries.append(RecentEntry(report.redacted(), report.verdict, report.is_sampled))
            report.is_exemplar = True

    def flush(self) -> list[OutboxItem]:
        if self._entries:
            self._writer.keep(self._entries)
            self._entries = []
        return []

    def _is_example(self, report: Report) -> bool:
        """Warnings can be on most runs, and redacting them all would cost more than checking them."""
        if not report.new_findings:
            return False
        if (now := time.monotonic()) - self._examples_since > _EXAMPLE_EVERY:
            self._examples, self._examples_since = set(), now
        kinds = {(report.run.service, each.check, each.level, each.agent, each.tool) for each in report.new_findings}
        if len(self._examples) >= _MAX_EXAMPLES or self._examples >= kinds:
            return False
        self._examples.update(kinds)
        return True


def _would_lose_evidence(report: Report) -> bool:
    """A reading that lacks a finding which still stands replaces the stored one only for a failure or a withdrawal."""
    if report.withdrawn or any(finding.fails for finding in report.new_findings):
        return False
    return not report.record.bases.keys() <= {finding.identity for finding in report.verdict.findings}
