"""Joins the traces that are parts of one run. Each is merged into its caller, so the run has the first one's id."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Literal

from otel_trajeval.assembly.assembler import Assembler
from otel_trajeval.assembly.closed import ClosedRun, Ref
from otel_trajeval.assembly.open_run import OpenRun
from otel_trajeval.model.ties import LINK_SIZE, Ties

Relation = Literal["part", "unrelated", "unknown"]


class Joiner:
    def __init__(
        self,
        assembler: Assembler,
        read: Callable[[bytes, Sequence[Ref], int], Ties],
        closed: Callable[[bytes], tuple[bytes, ClosedRun] | None] = lambda _: None,
    ) -> None:
        """`read` takes a run's id, fragments and size. It may raise, and a later call then takes up the work.

        `closed` finds a closed run, with its id, by one of its trace ids or open requests.
        """
        self._assembler, self._read, self._closed = assembler, read, closed
        self._read_closed = lru_cache(16)(read)  # one dispatcher may have sent thousands of messages

    def join(self, runs: Iterable[OpenRun], now: float, *, is_last_chance: bool = False) -> None:
        """These runs are quiet. Each is merged with its caller and its parts, as far as they are known."""
        runs = list(runs)
        ties = {run: self._ties_of(run) for run in runs}
        pending = deque(sorted(runs, key=lambda run: (ties[run].start, run.trace_id)))
        pending += [part for run in runs for part in self._assembler.continuing(_names(run, ties[run]))]
        while pending:
            run = pending.popleft()
            if run.ties is None or not run.ties.needs or run.is_own_run or not self._assembler.holds(run):
                continue
            if run.is_closing:  # it may be counted at any moment
                continue
            names = _names(run, run.ties)
            if placed := self._place(run, run.ties, now, is_last_chance):
                pending += [placed, *self._assembler.continuing(names)]

    def must_wait(self, run: OpenRun) -> bool:
        """For its caller, for a part that is still arriving, or for the model call that follows its tools."""
        ties = self._ties_of(run)
        if run.lacks_caller and ties.needs and (ties.has_work or ties.offers or ties.relays):
            return True
        parts = self._assembler.continuing([run.trace_id, *run.parts])
        is_arriving = any(part.ties is None and not ties.offers.keys().isdisjoint(part.links) for part in parts)
        return is_arriving or ties.has_open_request or self.has_open_caller(run)

    def has_open_caller(self, run: OpenRun) -> bool:
        """Whether the trace that it links to is still open, and has not yet shown what the link means."""
        needs = run.ties.needs if run.ties and not run.is_own_run else None
        return needs is not None and len(needs) == LINK_SIZE and self._assembler.get(needs[:16]) is not None

    def _ties_of(self, run: OpenRun) -> Ties:
        ties = run.ties
        if ties is None:
            ties = self._read(run.trace_id, run.refs, run.size)
            self._assembler.set_ties(run, ties)
        return ties

    def _place(self, run: OpenRun, ties: Ties, now: float, is_last_chance: bool) -> OpenRun | None:
        """Returns the run that it is in, once that is decided."""
        assembler, key = self._assembler, ties.needs or b""
        callers = self._open_callers(run, ties, key)
        closed = self._closed(key[:16]) if not callers else None
        if closed and (reopened := assembler.get(closed[0])):
            callers, closed = [reopened], None
        if callers == [run] and len(key) == LINK_SIZE:
            if key in ties.offers:
                assembler.end_cycle(run)
            else:
                assembler.set_apart(run)
            return run

        relation: Relation = "unknown"
        if len(callers) == 1 and callers != [run]:
            [caller] = callers
            if caller.ties is None and assembler.is_arriving(caller) and not is_last_chance:
                return None
            relation = _relation(ties, self._ties_of(caller), caller.is_own_run)
        elif closed:
            run_id, record = closed
            relation = _relation(ties, self._read_closed(run_id, tuple(record.refs), record.size), record.is_own_run)

        # A run that has been counted cannot become a part.
        if relation == "part" and not run.is_late:
            caller = assembler.reopen(*closed, now, run.share) if closed else callers[0]
            self._ties_of(caller)
            assembler.merge(run, caller, now)
            return caller
        if relation == "unrelated" or (relation == "unknown" and not ties.is_part and (is_last_chance or not callers)):
            assembler.set_apart(run)
            return run
        return None

    def _open_callers(self, run: OpenRun, ties: Ties, key: bytes) -> list[OpenRun]:
        """Several traces can hold the same request, as when a cache replays a reply. None of them is chosen."""
        if len(key) == LINK_SIZE:
            return [caller] if (caller := self._assembler.get(key[:16])) else []
        return [
            caller
            for caller in self._assembler.requesting(key)
            if caller.ties is None or _same_query(ties.query, caller.ties.requests.get(key))
        ]


def _names(run: OpenRun, ties: Ties) -> list[bytes]:
    return [run.trace_id, *run.parts, *ties.requests]


def _same_query(ours: int | None, theirs: int | None) -> bool:
    return ours is None or theirs is None or ours == theirs


def _relation(part: Ties, caller: Ties, caller_is_own_run: bool) -> Relation:
    key = part.needs or b""
    if key in caller.requests:
        is_taken = key in caller.answered and not part.is_attempt
        fits = _same_query(part.query, caller.requests[key]) and not is_taken
    else:
        # The next turn of a chat may link to a tool's span too, but it is no message, and starts after the tool.
        fits = key in caller.offers and (part.is_part or part.start <= caller.offers[key])
    if fits:
        # Only made-up ids are the same in two traces, and one span would hide the other.
        return "part" if part.span_ids.isdisjoint(caller.span_ids) else "unknown"
    if len(key) != LINK_SIZE or key[16:] not in caller.span_ids or not caller.is_whole:
        return "unknown"
    may_be_a_part = caller.needs is not None and not caller_is_own_run
    return "unknown" if key in caller.relays and part.is_part and may_be_a_part else "unrelated"
