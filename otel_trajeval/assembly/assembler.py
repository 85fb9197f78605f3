"""Tracks open traces and says when each is over. It holds ids and journal positions, never content."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from otel_trajeval.assembly.closed import ClosedRun, Ref
from otel_trajeval.assembly.ids import Ids, as_set, cost_of, packed
from otel_trajeval.assembly.index import Index
from otel_trajeval.assembly.settings import AssemblySettings
from otel_trajeval.model.ties import LINK_SIZE, Ties
from otel_trajeval.otlp import Fragment

Reason = Literal["settled", "idle", "max_age", "run_limit", "evicted", "shutdown"]

# Measured costs of the bookkeeping below, in bytes.
_RUN_COST, _REF_COST = 700, 130
_TIES_COST, _KEY_COST = 2500, 130
# The last tenth is kept for spans that finish open runs.
_FULL, _EVICT_TO, _CROWDED = 0.9, 0.8, 0.5


class OpenRun:
    def __init__(self, trace_id: bytes, opened: float, earlier: ClosedRun | None) -> None:
        self.trace_id = trace_id
        self.opened = opened
        self.earlier = earlier  # set when late spans reopened it
        self.refs: list[Ref] = []
        self.ids: Ids = b""
        self.awaited: Ids = b""
        self.active = 0.0
        self.quiet_since = 0.0  # on the clock that stops while senders may be held up
        self.size = 0  # of its spans
        self.stored = 0  # in the journal
        self.spans = 0  # not yet evaluated
        self.is_tied = False  # it is in the joiner's indexes, or has been
        self.links: tuple[bytes, ...] = ()
        self.parts: Sequence[bytes] = ()  # the ids of the traces that were joined to it
        self.ties: Ties | None = None  # once they were needed, and until more spans come
        self.is_own_run = False  # its link is known to lead to no caller
        self.is_damaged = False  # the journal may have lost some of its spans

    @property
    def memory(self) -> int:
        own = _RUN_COST + cost_of(self.ids) + cost_of(self.awaited) + _REF_COST * len(self.refs)
        ties = self.ties
        if ties is None:
            return own + (_TIES_COST if self.links else 0) + _KEY_COST * len(self.parts)
        keys = len(self.parts) + len(ties.span_ids) + len(ties.offers) + len(ties.relays) + 3 * len(ties.requests)
        return own + _TIES_COST + _KEY_COST * keys

    @property
    def lacks_caller(self) -> bool:
        return self.ties is not None and self.ties.is_part and not self.is_own_run

    @property
    def is_late(self) -> bool:
        return self.earlier is not None and self.earlier.counted


class Assembler:
    """Times are seconds on any one clock."""

    def __init__(self, settings: AssemblySettings, max_stored: int, now: float) -> None:
        self._settings = settings
        self._max_stored = max_stored
        self._runs: OrderedDict[bytes, OpenRun] = OrderedDict()  # by age
        self._settling: OrderedDict[bytes, OpenRun] = OrderedDict()  # by last activity
        self._waiting: OrderedDict[bytes, OpenRun] = OrderedDict()  # quiet, but not whole
        self._oversized: dict[bytes, OpenRun] = {}
        self._parts: dict[bytes, OpenRun] = {}  # the run that each joined trace is in
        self._continuing: Index[OpenRun] = Index()  # by the trace id or the request that each may continue
        self._requesting: Index[OpenRun] = Index()
        self._quiet, self._counted_until = 0.0, now
        self._full_since: float | None = None
        self._evicting = False
        self.stored = self.memory = self.spans = self._peak_memory = 0

    def __len__(self) -> int:
        return len(self._runs)

    def get(self, trace_id: bytes) -> OpenRun | None:
        return self._runs.get(trace_id) or self._parts.get(trace_id)

    def holds(self, run: OpenRun) -> bool:
        """False once it is closed, or merged into another."""
        return self._runs.get(run.trace_id) is run

    def open_runs(self) -> Iterable[OpenRun]:
        return self._runs.values()

    @property
    def _load(self) -> float:
        settings = self._settings
        return max(
            len(self._runs) / settings.max_open_runs, self.memory / settings.max_memory, self.stored / self._max_stored
        )

    @property
    def is_full(self) -> bool:
        """Whether requests that would only open new runs must be refused."""
        return self._load >= _FULL

    @property
    def is_crowded(self) -> bool:
        """Whether it is filling up with runs that need only time to close."""
        return self._load >= _CROWDED and len(self._settling) > len(self._waiting)

    @property
    def has_shrunk(self) -> bool:
        """Python keeps the memory of closed runs for reuse, so new ones would not make the process larger."""
        return self.memory <= self._peak_memory // 2

    def hold_clock(self, until: float) -> None:
        """Silence proves nothing while senders are refused or kept waiting."""
        self._counted_until = max(self._counted_until, until)

    def note_refusal(self, now: float) -> None:
        if self._full_since is None:
            self._full_since = now

    def add(self, fragment: Fragment, ref: Ref, earlier: tuple[bytes, ClosedRun] | None, now: float) -> int:
        """`earlier` is the closed run that holds its trace, with its id. Returns how many of its records are new."""
        self._advance(now)
        run = self.get(fragment.trace_id)
        if run is None and earlier is not None:
            run = self.reopen(earlier[0], earlier[1], now)
        if run is None:
            run = self._runs[fragment.trace_id] = OpenRun(fragment.trace_id, now, None)
        else:
            self._account(run, -1)
        trace_id, run.ties = run.trace_id, None
        if fragment.links and self._settings.follow_links and fragment.trace_id == trace_id:
            run.is_tied = True
            run.links = tuple(dict.fromkeys((*run.links, *fragment.links)))[:2]  # two are a batch already
            self._continuing.add(run, [link[:16] for link in run.links])
        seen, awaited = as_set(run.ids), as_set(run.awaited)
        known = len(seen)
        seen.update(fragment.ids)
        awaited.difference_update(fragment.ids)
        awaited |= fragment.local_parents - seen
        fresh = len(seen) - known
        run.ids, run.awaited = packed(seen), packed(awaited)
        run.refs.append(ref)
        run.size += len(fragment.data)
        run.stored += ref[1]
        run.spans += fresh if fragment.signal == "traces" else 0
        run.active, run.quiet_since = now, self._quiet
        self._account(run, 1)
        self._peak_memory = max(self._peak_memory, self.memory)

        self._waiting.pop(trace_id, None)
        self._settling[trace_id] = run
        self._settling.move_to_end(trace_id)
        self._check_size(run, len(seen))
        return fresh

    def reopen(self, trace_id: bytes, record: ClosedRun, now: float) -> OpenRun:
        run = self.get(trace_id)
        if run is None:
            run = self._runs[trace_id] = self._settling[trace_id] = OpenRun(trace_id, now, record)
            run.refs, run.ids, run.size = list(record.refs), record.ids, record.size
            run.stored = sum(length for _, length in record.refs)
            run.is_tied, run.is_own_run = record.is_tied, record.is_own_run
            run.is_damaged = record.cut
            self._add_parts(run, record.parts)
            self._account(run, 1)
        return run

    # The joiner uses the methods from here to `_check_size`.

    def is_linked(self, run: OpenRun) -> bool:
        return run.is_tied or run.trace_id in self._continuing

    def is_arriving(self, run: OpenRun) -> bool:
        return bool(run.awaited) or run.trace_id in self._settling

    def continuing(self, names: Iterable[bytes]) -> list[OpenRun]:
        """The open runs that may continue one of these traces or requests."""
        return self._continuing.find(names)

    def requesting(self, key: bytes) -> list[OpenRun]:
        return self._requesting.find([key])

    def set_ties(self, run: OpenRun, ties: Ties) -> None:
        if ties.needs is not None and len(ties.needs) == LINK_SIZE and not self._settings.follow_links:
            ties.needs, ties.is_part = None, False
        self._account(run, -1)
        run.ties, run.is_tied = ties, True
        self._account(run, 1)
        self._requesting.add(run, ties.requests)
        if ties.needs is None or run.is_own_run:
            self._wake_callers(run)
        elif ties.needs:
            self._continuing.add(run, [ties.needs[:16]])

    def set_apart(self, run: OpenRun) -> None:
        run.is_own_run = True
        self._wake_callers(run)
        self._wake(run)

    def merge(self, part: OpenRun, run: OpenRun) -> None:
        """The part's fragments come last, as late ones do."""
        assert part.ties is not None and run.ties is not None
        self.close(part)
        self._account(run, -1)
        seen, awaited = as_set(run.ids), as_set(run.awaited)
        seen |= as_set(part.ids)
        run.ids, run.awaited = packed(seen), packed(awaited | as_set(part.awaited))
        run.refs += part.refs
        run.is_damaged = run.is_damaged or part.is_damaged
        run.size, run.stored, run.spans = run.size + part.size, run.stored + part.stored, run.spans + part.spans
        run.active, run.quiet_since = max(run.active, part.active), max(run.quiet_since, part.quiet_since)
        run.ties.absorb(part.ties)
        self._requesting.add(run, part.ties.requests)
        self._add_parts(run, [part.trace_id, *part.parts])
        self._account(run, 1)
        # At the back of the queue, so that the parts which have already arrived are read first.
        self._wake(run)
        self._settling.move_to_end(run.trace_id)
        self._check_size(run, len(seen))

    def end_cycle(self, run: OpenRun) -> None:
        """Its link leads into itself, so no trace is first. The lowest id names it, whichever came first."""
        lowest = min([run.trace_id, *run.parts])
        if lowest != run.trace_id and not run.is_late:
            for index in (self._runs, self._settling, self._waiting, self._oversized):
                if index.pop(run.trace_id, None):
                    index[lowest] = run
            self._parts[run.trace_id] = self._parts.pop(lowest)
            run.trace_id, run.parts = lowest, [run.trace_id if part == lowest else part for part in run.parts]
        assert run.ties is not None
        self._account(run, -1)
        run.ties.end_cycle()
        self._account(run, 1)
        self._wake_callers(run)

    def _add_parts(self, run: OpenRun, trace_ids: list[bytes]) -> None:
        if trace_ids:
            parts = run.parts if isinstance(run.parts, list) else []
            parts += trace_ids
            run.parts, run.is_tied = parts, True
            self._parts.update(dict.fromkeys(trace_ids, run))

    def _wake_callers(self, run: OpenRun) -> None:
        """They may have waited to learn whether it is their part."""
        for name in self._continuing.remove(run):
            if caller := self.get(name):
                self._wake(caller)

    def _wake(self, run: OpenRun) -> None:
        if self._waiting.pop(run.trace_id, None):
            self._settling[run.trace_id] = run

    def _check_size(self, run: OpenRun, records: int) -> None:
        if records > self._settings.max_spans_per_run or run.size > self._settings.max_run_size:
            self._oversized[run.trace_id] = run

    def next_due(self, now: float) -> tuple[OpenRun, Reason] | None:
        """A run that is over. The caller closes it, or for a `settled` one may `keep_waiting`."""
        self._advance(now)
        settings = self._settings
        if self._oversized:
            return _first(self._oversized), "run_limit"
        while self._settling and self._quiet - (run := _first(self._settling)).quiet_since >= settings.settle:
            # A late span's parent may be gone for good, and its finding should not wait for it.
            if not run.awaited or run.is_late:
                return run, "settled"
            self.keep_waiting(run)
        if self._waiting and self._quiet - (run := _first(self._waiting)).quiet_since >= settings.idle_timeout:
            return run, "idle"
        if self._runs and now - (run := _first(self._runs)).opened >= settings.max_run_age:
            return run, "max_age"
        return (self._next_to_evict(now), "evicted") if self._must_evict(now) else None

    def has_settled(self, run: OpenRun, now: float) -> bool:
        """By the wall clock: enough for a run that is being closed anyway."""
        return now - run.active >= self._settings.settle

    def keep_waiting(self, run: OpenRun) -> None:
        if self._settling.pop(run.trace_id, None):
            self._waiting[run.trace_id] = run

    def extend_wait(self, run: OpenRun) -> None:
        """For an idle run."""
        run.quiet_since = self._quiet
        self._settling.pop(run.trace_id, None)
        self._waiting[run.trace_id] = run
        self._waiting.move_to_end(run.trace_id)

    def close(self, run: OpenRun) -> None:
        if self.is_linked(run):
            self._wake_callers(run)
            for waiting in self._continuing.find([run.trace_id, *run.parts]):
                self._wake(waiting)
            self._requesting.remove(run)
            for part in run.parts:
                del self._parts[part]
        for index in (self._runs, self._settling, self._waiting, self._oversized):
            index.pop(run.trace_id, None)
        self._account(run, -1)

    def _must_evict(self, now: float) -> bool:
        """Refusals stop the clock, so a full assembler would stay full: after `settle` of that, room is made."""
        load = self._load
        if load < _FULL:
            self._full_since = None
        stuck = self._full_since is not None and now - self._full_since >= self._settings.settle
        self._evicting = load >= _EVICT_TO and (self._evicting or stuck)
        return load > 1 or self._evicting

    def _next_to_evict(self, now: float) -> OpenRun:
        """One that looks finished, else the one that has been silent longest."""
        while self._settling and self.has_settled(run := _first(self._settling), now):
            if not run.awaited:
                return run
            self.keep_waiting(run)
        return _first(self._waiting or self._settling)

    def _advance(self, now: float) -> None:
        if now > self._counted_until:
            self._quiet += now - self._counted_until
            self._counted_until = now

    def _account(self, run: OpenRun, sign: int) -> None:
        self.stored += sign * run.stored
        self.memory += sign * run.memory
        self.spans += sign * run.spans


def _first(runs: Mapping[bytes, OpenRun]) -> OpenRun:
    return next(iter(runs.values()))
