"""Removes the journal's old segments, and the records of runs that late spans can no longer reopen."""

from otel_trajeval.assembly import Assembler
from otel_trajeval.service.pipeline.recovery import mark_callers
from otel_trajeval.storage.journal import Journal, decompress
from otel_trajeval.storage.state import State

_COPY_SIZE = 4 << 20  # in one write


def compact(journal: Journal, assembler: Assembler, state: State, late_window: float, now: float) -> None:
    """Every closed run must be committed first. Raises `OSError` and `sqlite3.Error`."""
    for until in journal.removable(late_window, now):  # one at a time, so that the copies need little room
        _move_open_runs(journal, assembler, until, now)
        state.sync()
        journal.remove_until(until)
    journal.losses.save()
    state.prune_closed(late_window, journal.start, is_open=assembler.get)


def _move_open_runs(journal: Journal, assembler: Assembler, until: int, now: float) -> None:
    """Copies their fragments forward, so that one long run cannot pin the journal."""
    start = journal.start
    to_move = [
        (run, index)
        for run in assembler.open_runs()
        if min(run.refs)[0] < until
        for index, (position, _) in enumerate(run.refs)
        if start <= position < until
    ]
    while to_move:
        batch, size = [], 0
        while to_move and size < _COPY_SIZE:
            run, index = to_move.pop()
            batch.append((run, index))
            size += run.refs[index][1]
        moved, copies = [], []
        for run, index in batch:
            if record := journal.record(run.refs[index], {run.trace_id, *run.parts}):
                moved.append((run, index))
                # Each keeps its own trace's id, since a restart joins the parts of a run anew.
                copies.append((record[0], decompress(record[1])))
            else:
                run.is_damaged = True
                journal.losses.add_trace(run.trace_id)
                mark_callers(journal, assembler, run)
        for (run, index), ref in zip(moved, journal.append(copies, now), strict=True):
            run.refs[index] = ref
