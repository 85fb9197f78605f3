"""Takes the checkers' outcomes: closes their runs, counts their verdicts, and accounts for every span."""

import logging
from collections import Counter, deque

from otel_trajeval.assembly import Assembler, ClosedRun, Extent
from otel_trajeval.model.ties import Ties
from otel_trajeval.service.checkers.messages import Outcome
from otel_trajeval.service.pipeline.committing import Committer
from otel_trajeval.service.pipeline.dispatch import Dispatcher, Task
from otel_trajeval.storage.journal import Journal
from otel_trajeval.storage.strikes import Strikes
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog
from otel_trajeval.telemetry.metrics import Metrics
from otel_trajeval.telemetry.run_metrics import RunMetrics

log = logging.getLogger(__name__)
throttled_log = ThrottledLog(__name__)


class Collector:
    def __init__(
        self,
        journal: Journal,
        assembler: Assembler,
        committer: Committer,
        strikes: Strikes,
        metrics: Metrics,
        run_metrics: RunMetrics,
    ) -> None:
        self._journal, self._assembler, self._committer, self._strikes = journal, assembler, committer, strikes
        self._metrics, self._run_metrics = metrics, run_metrics
        self._reasons, self._evaluated = Counter[str](), 0
        metrics.count(names.SPANS_EVALUATED, amount=0)
        for reason in ("internal_error", "set_aside"):  # so that an alert sees the first one as a rise
            metrics.count(names.SPANS_DROPPED, reason, 0)

    def collect(self, dispatcher: Dispatcher, retries: deque[Task], now: float) -> None:
        for tasks, future in dispatcher.finished():
            # The items of a batch cannot be told apart, so it is done again if a run has left it meanwhile.
            if future.exception() or not all(map(self._is_current, tasks)):
                retries += tasks
                continue
            checked = future.result()
            self._committer.items += checked.items
            for task, outcome in zip(tasks, checked.outcomes, strict=True):
                if self._apply(task, outcome, now):
                    retries.append(task)
        retries += dispatcher.resumed()
        for label, count in self._reasons.items():
            self._metrics.count(names.CLOSED_TRACES, label, count)
        self._metrics.count(names.SPANS_EVALUATED, amount=self._evaluated)
        self._reasons, self._evaluated = Counter(), 0

    def _is_current(self, task: Task) -> bool:
        return self._assembler.holds(task.run) and task.run.trace_id == task.trace_id

    def _apply(self, task: Task, outcome: Outcome, now: float) -> bool:
        """Says whether the task is to be tried again."""
        run, record = task.run, outcome.record
        if task.needs_ties_of:
            task.ties[task.needs_ties_of[0]] = outcome.ties or Ties()
            return True
        if outcome.must == "join":
            task.is_joined = True
            return True
        try:
            self._run_metrics.record(outcome.measurements)
        except Exception as error:
            outcome.error = repr(error)
        if record and task.extent and task.purpose != "look":
            self._close(task, task.extent, record, outcome.error, now)
            return False
        if record and (record.reported or record.exempted):
            run.earlier = self._committer.records[run.trace_id] = record
        has_changed = run.has_changed
        if task.purpose == "look":
            self._assembler.look_again(run, now)
        self._assembler.give_back(run)
        if outcome.must == "wait" and not has_changed:
            self._assembler.keep_waiting(run)
        return False

    def _close(self, task: Task, extent: Extent, record: ClosedRun, error: str | None, now: float) -> None:
        run, trace_id = task.run, task.trace_id
        if task.purpose == "set_aside":
            log.error("trace %s is set aside as inconclusive: the process that checked it died twice", trace_id.hex())
        elif self._strikes.of(trace_id):
            self._strikes.clear([trace_id], earlier=True)
        self._reasons["set_aside" if task.purpose == "set_aside" else "late" if run.is_late else task.reason or ""] += 1
        if record.refs:
            record.refs = run.refs[: extent.fragments]  # compaction may have moved them
        self._journal.touch(run.refs, now)
        if len(run.refs) > extent.fragments:
            self._assembler.close_first(run, record, extent, now)
        else:
            self._assembler.close(run)
        for alias in task.aliases:
            self._committer.records[alias] = ClosedRun(run_id=trace_id)
        self._committer.records[trace_id] = record
        self._count_spans(task, extent.spans, record, error)

    def _count_spans(self, task: Task, spans: int, record: ClosedRun, error: str | None) -> None:
        name = task.trace_id.hex()
        if error:
            self._metrics.count(names.SPANS_DROPPED, "internal_error", spans)
            throttled_log.warning("could not evaluate trace %s: %s", name, error)
        elif task.purpose == "set_aside":
            self._metrics.count(names.SPANS_DROPPED, "set_aside", spans)
        elif record.counted:
            self._evaluated += spans
        else:
            self._metrics.count(names.SPANS_DROPPED, "no_run", spans)
            throttled_log.warning("ignoring traces that have no agent, model or tool span, such as %s", name)
