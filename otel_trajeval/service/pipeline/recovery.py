"""Reopens, from the journal, the runs that an earlier process left open."""

import logging

from otel_trajeval.assembly import Assembler, ClosedRun
from otel_trajeval.otlp import restore
from otel_trajeval.storage.journal import Journal
from otel_trajeval.storage.state import State
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.metrics import Metrics

log = logging.getLogger(__name__)


def recover(journal: Journal, assembler: Assembler, state: State, metrics: Metrics, now: float) -> None:
    def closed_at(trace_id: bytes) -> tuple[int, tuple[bytes, ClosedRun]] | None:
        return None if assembler.get(trace_id) else state.runs_holding([trace_id]).get(trace_id)

    def is_unchecked(trace_id: bytes, position: int) -> bool:
        closed = closed_at(trace_id)
        return closed is None or position >= closed[0]

    for trace_id, ref, data in journal.replay(is_unchecked):
        closed = closed_at(trace_id)
        assembler.add(restore(trace_id, data), ref, closed[1] if closed else None, now)
    if len(assembler):
        metrics.count(names.SPANS_RECEIVED, "journal", assembler.spans)
        log.info("recovered %d open traces from the journal", len(assembler))
