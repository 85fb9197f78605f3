"""Reopens the runs that an earlier process left open, and marks those that a damaged journal may have cut."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress

from otel_trajeval.assembly import Assembler, AssemblySettings, ClosedRun, OpenRun, Ref
from otel_trajeval.otlp import Fragment, decode_spans, restore
from otel_trajeval.storage.damage import Damaged
from otel_trajeval.storage.journal import Journal
from otel_trajeval.storage.state import State
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.metrics import Metrics

log = logging.getLogger(__name__)

_CLOCK_SKEW = 2  # seconds by which a sender's clock may be ahead


def recover(journal: Journal, assembler: Assembler, state: State, metrics: Metrics, now: float) -> None:
    def closed_at(trace_id: bytes) -> tuple[int, tuple[bytes, ClosedRun]] | None:
        return None if assembler.get(trace_id) else state.runs_holding([trace_id]).get(trace_id)

    def is_unchecked(trace_id: bytes, position: int) -> bool:
        closed = closed_at(trace_id)
        return closed is None or position >= closed[0]

    metrics.observe(names.JOURNAL_DAMAGE, lambda: journal.damage)
    if state.is_new:
        journal.doubt_oldest_runs()
    try:
        for trace_id, ref, data in journal.replay(is_unchecked):
            closed = closed_at(trace_id)
            assembler.add(restore(trace_id, data), ref, closed[1] if closed else None, now)
    except Damaged:
        # These may lack later spans. All stay in the journal, which is not compacted without the state.
        for run in list(assembler.open_runs()):
            assembler.close(run)
    if journal.losses:
        _mark_recovered(journal, assembler)
    if len(assembler):
        metrics.count(names.SPANS_RECEIVED, "journal", assembler.spans)
        log.info("recovered %d open traces from the journal", len(assembler))


def mark_damaged(
    journal: Journal, assembler: Assembler, fragments: Iterable[Fragment], settings: AssemblySettings, now: float
) -> None:
    """For fragments that were just added. All that a run had sent before them may be what was lost."""
    if not (losses := journal.losses):
        return
    for fragment in fragments:
        run = assembler.get(fragment.trace_id)
        if run and not run.is_damaged:
            run.is_damaged = fragment.trace_id in losses or _began_before(fragment.data, losses.before)
    if now - losses.since > settings.max_run_age + settings.late_window:
        losses.since = now
        if not any(run.is_damaged for run in assembler.open_runs()):
            losses.forget()


def read_blocks(journal: Journal, assembler: Assembler, trace_id: bytes, refs: Sequence[Ref]) -> list[bytes | None]:
    """None for each that is lost."""
    run = assembler.get(trace_id)
    trace_ids = {run.trace_id, *run.parts} if run else None
    blocks = [journal.block(ref, trace_ids) for ref in refs]
    if run and None in blocks:
        mark_callers(journal, assembler, run)
    return blocks


def mark_callers(journal: Journal, assembler: Assembler, run: OpenRun) -> None:
    """A run that lost a record may have lost its link too, and its caller would then be checked without it."""
    for link in run.links:
        if (caller := assembler.get(link[:16])) and caller is not run:
            caller.is_damaged = True
            journal.losses.add_trace(caller.trace_id)


def _mark_recovered(journal: Journal, assembler: Assembler) -> None:
    losses = journal.losses
    for run in assembler.open_runs():
        if min(run.refs)[0] < journal.in_doubt_until:
            losses.add_trace(run.trace_id)
        if any(trace_id in losses for trace_id in (run.trace_id, *run.parts)):
            run.is_damaged = True
        elif losses.before and not run.is_damaged:
            run.is_damaged = any(_began_before(journal.read(ref) or b"", losses.before) for ref in run.refs)
    with suppress(OSError):  # compaction tries again, before it removes the damage
        losses.save()


def _began_before(fragment: bytes, time: float) -> bool:
    try:
        return bool(time) and any(span.start < (time + _CLOCK_SKEW) * 1e9 for span in decode_spans(fragment))
    except Exception:  # reading the run meets the same error, and reports it
        return True
