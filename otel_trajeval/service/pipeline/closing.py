"""Closes the runs that are over: loads their spans, has them checked and reported, and accounts for every span."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from otel_trajeval.assembly import Assembler, ClosedRun, Joiner, OpenRun, Reason, Ref
from otel_trajeval.assembly.ids import as_bytes
from otel_trajeval.config.loading import Config
from otel_trajeval.model.ties import Ties
from otel_trajeval.service.pipeline.checking import Result, RunChecker, Trace
from otel_trajeval.service.pipeline.reporting import ClosedTrace, Reporter
from otel_trajeval.storage.journal import Journal
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.logs import ThrottledLog
from otel_trajeval.telemetry.metrics import Metrics

throttled_log = ThrottledLog(__name__)

_TIME_SLICE = 0.012  # seconds of reading runs before waiting requests get their turn


class Closer:
    def __init__(
        self,
        config: Config,
        journal: Journal,
        assembler: Assembler,
        checker: RunChecker,
        reporter: Reporter,
        metrics: Metrics,
    ) -> None:
        self._survives_restart = config.processor.journal.enabled
        self._sends_spans = config.forwards_kept_traces or config.adds_verdict_spans
        self._journal, self._assembler = journal, assembler
        self._checker, self._reporter, self._metrics = checker, reporter, metrics
        self._joiner = Joiner(assembler, self._read_ties, lambda key: reporter.closed_run(key, journal.end))
        self._closed: list[tuple[OpenRun, ClosedTrace]] = []  # and not yet reported
        self._reasons = Counter[str]()
        metrics.count(names.SPANS_EVALUATED, amount=0)

    def close(self, due: Iterator[tuple[OpenRun, Reason]], now: float, *, joins_can_wait: bool = False) -> bool:
        """Takes as many as it can read in one time slice, and says whether the time ran out."""
        deadline = time.monotonic() + _TIME_SLICE
        try:
            for run, reason in due:
                self._take(run, reason, now, joins_can_wait)
                if time.monotonic() > deadline:
                    return True
            return False
        finally:
            self._report()

    def _take(self, run: OpenRun, reason: Reason, now: float, joins_can_wait: bool) -> None:
        is_linked = self._assembler.is_linked(run)
        if is_linked and not self._join(run, reason, now, joins_can_wait):
            return
        fragments, result = self._read(run, reason, now)
        if result.is_part_of_a_loop and not is_linked:
            if not self._join(run, reason, now, joins_can_wait):
                return
            fragments, result = self._read(run, reason, now)
        if result.must_wait:
            self._assembler.keep_waiting(run)
        else:
            self._reasons["late" if run.is_late else reason] += 1
            self._closed.append((run, self._close(run, reason, result, fragments, now)))

    def _join(self, run: OpenRun, reason: Reason, now: float, joins_can_wait: bool) -> bool:
        """Says whether it is still to be closed now."""
        self._report()  # a part may reopen a run that has just closed
        can_wait = joins_can_wait or self._can_wait(run, reason)
        parts = len(run.parts)
        self._joiner.join([run], now, is_last_chance=not can_wait and reason != "idle")
        if not self._assembler.holds(run) or (reason == "settled" and len(run.parts) > parts):
            return False
        if can_wait and self._joiner.must_wait(run):
            self._assembler.keep_waiting(run)
            return False
        if reason == "idle" and self._joiner.has_open_caller(run):
            self._assembler.extend_wait(run)
            return False
        return True

    def _can_wait(self, run: OpenRun, reason: Reason) -> bool:
        return not run.is_late and (reason == "settled" or (reason == "shutdown" and self._survives_restart))

    def _read_ties(self, trace_id: bytes, refs: Sequence[Ref]) -> Ties:
        return self._checker.ties(trace_id, (self._journal.read(ref) or b"" for ref in refs))

    def _report(self) -> None:
        closed, reasons, self._closed, self._reasons = self._closed, self._reasons, [], Counter()
        if closed:
            traces = [trace for _, trace in closed]
            self._checker.evaluate([trace.result for trace in traces])
            self._reporter.report(traces)
            for label, count in reasons.items():
                self._metrics.count(names.CLOSED_TRACES, label, count)
            self._count_spans(closed)

    def _read(self, run: OpenRun, reason: Reason, now: float) -> tuple[list[bytes], Result]:
        try:
            stored = [self._journal.read(ref) for ref in run.refs]
        except Exception as error:  # a damaged record costs only its run
            return [], Result(error=error)
        is_forced = reason in ("run_limit", "max_age") or (
            reason == "evicted" and not self._assembler.has_settled(run, now)
        )
        cut = is_forced or None in stored or run.is_damaged
        fragments, bases = [data or b"" for data in stored], run.earlier.bases if run.earlier else None
        return fragments, self._checker.read(
            Trace(run.trace_id, fragments, cut, run.lacks_caller, self._can_wait(run, reason), bases)
        )

    def _close(self, run: OpenRun, reason: Reason, result: Result, fragments: list[bytes], now: float) -> ClosedTrace:
        self._assembler.close(run)
        self._journal.touch(run.refs, now)
        record = run.earlier or ClosedRun()
        trace = ClosedTrace(run.trace_id, record, result, fragments if self._sends_spans else (), len(record.refs))
        if run.is_tied:
            trace.aliases = [*run.parts, *(run.ties.requests.keys() - run.ties.answered if run.ties else ())]
            record.parts = [] if reason == "run_limit" else list(run.parts)
            record.is_tied, record.is_own_run = True, run.is_own_run
        # Spans past the limit are read apart from those before it, so that the run cannot grow for ever.
        if reason == "run_limit":
            record.refs, record.ids, record.size, record.cut = [], b"", 0, True
        else:
            record.refs, record.ids, record.size = run.refs, as_bytes(run.ids), run.size
            record.cut = record.cut or run.is_damaged
        return trace

    def _count_spans(self, closed: list[tuple[OpenRun, ClosedTrace]]) -> None:
        evaluated = 0
        for run, trace in closed:
            if error := trace.result.error:
                self._metrics.count(names.SPANS_DROPPED, "internal_error", run.spans)
                throttled_log.warning("could not evaluate trace %s: %r", run.trace_id.hex(), error)
            elif trace.record.counted:
                evaluated += run.spans
            else:
                self._metrics.count(names.SPANS_DROPPED, "no_run", run.spans)
                throttled_log.warning(
                    "ignoring traces that have no agent, model or tool span, such as %s", run.trace_id.hex()
                )
        self._metrics.count(names.SPANS_EVALUATED, amount=evaluated)
