"""Closes the runs that are over: loads their spans, has them checked and reported, and accounts for every span."""

import time
from collections import Counter
from collections.abc import Iterator

from otel_trajeval.assembly import Assembler, ClosedRun, OpenRun, Reason
from otel_trajeval.assembly.ids import as_bytes
from otel_trajeval.config.loading import Config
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
        self._survives_restart, self._forwards = config.processor.journal.enabled, config.forwards_kept_traces
        self._journal, self._assembler = journal, assembler
        self._checker, self._reporter, self._metrics = checker, reporter, metrics
        metrics.count(names.SPANS_EVALUATED, amount=0)

    def close(self, due: Iterator[tuple[OpenRun, Reason]], now: float) -> bool:
        """Takes as many as it can read in one time slice, and says whether the time ran out."""
        deadline, is_out_of_time = time.monotonic() + _TIME_SLICE, False
        runs: list[OpenRun] = []
        traces: list[ClosedTrace] = []
        reasons = Counter[str]()
        for run, reason in due:
            fragments, result = self._read(run, reason, now)
            if result.must_wait:
                self._assembler.keep_waiting(run)
            else:
                reasons["late" if run.is_late else reason] += 1
                runs.append(run)
                traces.append(self._close(run, reason, result, fragments, now))
            if is_out_of_time := time.monotonic() > deadline:
                break
        self._checker.evaluate([trace.result for trace in traces])
        self._reporter.report(traces)
        for label, count in reasons.items():
            self._metrics.count(names.CLOSED_TRACES, label, count)
        self._count_spans(runs, traces)
        return is_out_of_time

    def _read(self, run: OpenRun, reason: Reason, now: float) -> tuple[list[bytes], Result]:
        try:
            stored = [self._journal.read(ref) for ref in run.refs]
        except Exception as error:  # a damaged record costs only its run
            return [], Result(error=error)
        is_forced = reason in ("run_limit", "max_age") or (
            reason == "evicted" and not self._assembler.has_settled(run, now)
        )
        cut = is_forced or None in stored or (run.earlier is not None and run.earlier.cut)
        can_wait = not run.is_late and (reason == "settled" or (reason == "shutdown" and self._survives_restart))
        fragments, bases = [data or b"" for data in stored], run.earlier.bases if run.earlier else None
        return fragments, self._checker.read(Trace(run.trace_id, fragments, cut, can_wait, bases))

    def _close(self, run: OpenRun, reason: Reason, result: Result, fragments: list[bytes], now: float) -> ClosedTrace:
        self._assembler.close(run)
        self._journal.touch(run.refs, now)
        record = run.earlier or ClosedRun()
        trace = ClosedTrace(run.trace_id, record, result, fragments if self._forwards else (), len(record.refs))
        # Spans past the limit are read apart from those before it, so that the run cannot grow for ever.
        if reason == "run_limit":
            record.refs, record.ids, record.size, record.cut = [], b"", 0, True
        else:
            record.refs, record.ids, record.size = run.refs, as_bytes(run.ids), run.size
        return trace

    def _count_spans(self, runs: list[OpenRun], traces: list[ClosedTrace]) -> None:
        evaluated = 0
        for run, trace in zip(runs, traces, strict=True):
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
