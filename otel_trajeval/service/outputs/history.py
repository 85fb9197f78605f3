"""Gives every run a row, and keeps the content of failed and sampled runs and of examples of the other findings."""

import time
from collections.abc import Iterable

from msgspec.structs import replace

from otel_trajeval.config.loading import Config
from otel_trajeval.history import Row, RowBuilder, content_of
from otel_trajeval.history.items import content_item, item_of
from otel_trajeval.history.schema import Content, Update
from otel_trajeval.model import Finding, Trajectory, Verdict
from otel_trajeval.service.outputs.output import Report
from otel_trajeval.storage.state import OutboxItem

_EXAMPLE_EVERY = 10  # seconds
_MAX_EXAMPLES = 200  # in that time


class HistoryOutput:
    def __init__(self, config: Config) -> None:
        self._builder = RowBuilder(config.evaluator, config.processor.history.max_age)
        self._recent = config.processor.recent
        self._rows: list[Row] = []
        self._updates: list[Update] = []
        self._items: list[OutboxItem] = []
        self._examples: set[tuple[str | None, ...]] = set()
        self._examples_since = time.monotonic()

    def add(self, report: Report) -> None:
        run, verdict, spans = report.run, report.verdict, len(report.record.ids) // 8
        # An exemplar should name a run that `show --trace` can print.
        report.is_exemplar = not self._recent.enabled
        for other, late in report.blamed:
            self._add_findings(other, late, late.findings)
        self._updates += [self._builder.update(run, finding, withdrawn=True) for finding in report.withdrawn]
        if report.is_late and (report.is_early or _would_lose_evidence(report)):
            # Their steps are those of this reading, and not of the stored one.
            self._add_findings(run, verdict, [replace(one, steps=[]) for one in report.new_findings], spans)
            if any(finding.fails for finding in report.new_findings):
                self._keep_content(report, spans)
            return
        if run.gaps and run.structural_gaps and not report.is_early:
            # Another replica may have a larger part of this run, whose row would hide these.
            self._updates += [self._builder.update(run, finding) for finding in report.new_findings if finding.fails]
        row = self._builder.row(run, verdict, sampled=_is_in_sample(report), spans=spans)
        row.is_open = report.is_early or None
        self._rows.append(row)
        if report.is_sampled or verdict.status == "fail" or report.withdrawn or self._is_example(report, row):
            row.kept = self._keep_content(report, spans)

    def flush(self) -> list[OutboxItem]:
        items, self._items = self._items, []
        rows, updates, self._rows, self._updates = self._rows, self._updates, [], []
        if rows:
            items.append(item_of("runs", rows))
        if updates:
            items.append(item_of("updates", updates))
        return items

    def _keep_content(self, report: Report, spans: int) -> bool:
        if self._recent.enabled:
            content = content_of(report.redacted(), report.verdict, sampled=_is_in_sample(report), spans=spans)
            report.is_exemplar = self._post(content)
        return self._recent.enabled and report.is_exemplar

    def _add_findings(self, run: Trajectory, verdict: Verdict, findings: Iterable[Finding], spans: int = 0) -> None:
        """To a row that stays as it is."""
        if findings := list(findings):
            self._updates += [self._builder.update(run, finding) for finding in findings]
            if self._recent.enabled:
                only_these = replace(verdict, findings=findings)
                self._post(content_of(run, only_these, sampled=False, spans=spans, source="update"))

    def _post(self, content: Content) -> bool:
        self._items.append(item := content_item(content, self._recent))
        return bool(item.payload)

    def _is_example(self, report: Report, row: Row) -> bool:
        """Warnings can be on most runs, and redacting them all would cost more than checking them."""
        if not (report.new_findings or report.run.failed):
            return False
        if (now := time.monotonic()) - self._examples_since > _EXAMPLE_EVERY:
            self._examples, self._examples_since = set(), now
        kinds = {(report.run.service, each.check, each.level, each.agent, each.tool) for each in report.new_findings}
        if report.run.failed:
            kinds.add((report.run.service, "run_error", "fail", row.error_agent, row.error_tool))
        if len(self._examples) >= _MAX_EXAMPLES or self._examples >= kinds:
            return False
        self._examples.update(kinds)
        return True


def _is_in_sample(report: Report) -> bool:
    """Only failing runs are reported early, so they would bias it."""
    return report.is_sampled and not report.is_early


def _would_lose_evidence(report: Report) -> bool:
    """Whether this reading is only of the run's tail, or lacks a finding that still stands."""
    if report.withdrawn:
        return False
    return report.record.cut or not report.record.bases.keys() <= {one.identity for one in report.verdict.findings}
