"""Tracks open traces and says when each is over. It holds ids and journal positions, never content."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Literal

from otel_trajeval.assembly.closed import ClosedRun, Ref
from otel_trajeval.assembly.ids import as_set, packed
from otel_trajeval.assembly.index import Index
from otel_trajeval.assembly.open_run import Clock, Extent, OpenRun, Share
from otel_trajeval.assembly.settings import AssemblySettings
from otel_trajeval.assembly.shares import Shares
from otel_trajeval.model.ties import LINK_SIZE, Ties
from otel_trajeval.otlp import Fragment, service_of

Reason = Literal["settled", "idle", "max_age", "run_limit", "evicted", "shutdown"]

# The last tenth is kept for spans that finish open runs, and for the services that hold few.
_FULL, _EVICT_TO, _CROWDED, _OVERFULL = 0.9, 0.8, 0.5, 1.1


class Assembler:
    """Times are seconds on any one clock."""

    def __init__(self, settings: AssemblySettings, max_stored: int, now: float) -> None:
        self._settings = settings
        self._runs: OrderedDict[bytes, OpenRun] = OrderedDict()  # by age
        self._shares = Shares(settings, max_stored)
        self._oversized: dict[bytes, OpenRun] = {}
        self._grown: OrderedDict[bytes, OpenRun] = OrderedDict()  # since their last early look
        self._parts: dict[bytes, OpenRun] = {}  # the run that each joined trace is in
        self._continuing: Index[OpenRun] = Index()  # by the trace id or the request that each may continue
        self._requesting: Index[OpenRun] = Index()
        self._clock = Clock(now)
        self._full_since: float | None = None
        self._evicting = False
        self.spans = self._peak_memory = 0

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
    def is_full(self) -> bool:
        return self._shares.load(self._shares.usage) >= _FULL

    def refuses(self, fragments: Iterable[Fragment], now: float, pause: float) -> bool:
        """For a request that would only open runs, once it is full. Refused services are silent for `pause`."""
        shares, clock = self._shares, self._clock
        clock.advance(now)
        senders = {shares.of(service_of(fragment.data), clock.time) for fragment in fragments}
        if shares.load(shares.usage) < _OVERFULL and not shares.are_largest(senders):
            return False
        for share in senders:
            share.clock.hold(clock.time + pause)
        if self._full_since is None:
            self._full_since = now
        return True

    @property
    def is_crowded(self) -> bool:
        """Whether it is filling up with runs that need only time to close. Any thread may ask."""
        shares = self._shares
        return shares.load(shares.usage) >= _CROWDED and len(self._runs) > 2 * shares.waiting

    @property
    def has_shrunk(self) -> bool:
        """Python keeps the memory of closed runs for reuse, so new ones would not make the process larger."""
        return self._shares.usage.memory <= self._peak_memory // 2

    def hold_clock(self, until: float) -> None:
        """Silence proves nothing while senders are refused or kept waiting."""
        self._clock.hold(until)

    def add(self, fragment: Fragment, ref: Ref, earlier: tuple[bytes, ClosedRun] | None, now: float) -> int:
        """`earlier` is the closed run that holds its trace, with its id. Returns how many of its records are new."""
        self._clock.advance(now)
        run = self.get(fragment.trace_id)
        if run is None:
            share = self._shares.of(service_of(fragment.data), self._clock.time)
            if earlier is None:
                run = self._runs[fragment.trace_id] = OpenRun(fragment.trace_id, share, now, None)
                self._account(run, 1)
            else:
                run = self.reopen(earlier[0], earlier[1], now, share)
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
        run.share.clock.advance(self._clock.time)
        run.active, run.quiet_since = now, run.share.clock.time
        self._account(run, 1)
        self._peak_memory = max(self._peak_memory, self._shares.usage.memory)
        self._note_growth(run, len(seen), now)
        return fresh

    def reopen(self, trace_id: bytes, record: ClosedRun, now: float, share: Share | None = None) -> OpenRun:
        run = self.get(trace_id)
        if run is None:
            share = share or self._shares.of(None, self._clock.time)
            run = self._runs[trace_id] = share.settling[trace_id] = OpenRun(trace_id, share, now, record)
            run.refs, run.ids, run.size = list(record.refs), record.ids, record.size
            run.stored = sum(length for _, length in record.refs)
            run.is_tied, run.is_own_run = record.is_tied, record.is_own_run
            run.is_damaged = record.cut
            self._add_parts(run, record.parts)
            self._account(run, 1)
        return run

    # The joiner uses the methods from here to `_note_growth`.

    def is_linked(self, run: OpenRun) -> bool:
        return run.is_tied or run.trace_id in self._continuing

    def is_arriving(self, run: OpenRun) -> bool:
        return bool(run.awaited) or run.trace_id in run.share.settling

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

    def merge(self, part: OpenRun, run: OpenRun, now: float) -> None:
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
        for share in (run.share, part.share):
            share.clock.advance(self._clock.time)
        run.active = max(run.active, part.active)
        run.quiet_since = max(run.quiet_since, run.share.clock.time - part.quiet_for)
        if part.earlier is not None and part.earlier.reported:
            run.earlier = (run.earlier or ClosedRun()).with_early_findings_of(part.earlier)
        run.ties.absorb(part.ties)
        self._requesting.add(run, part.ties.requests)
        self._add_parts(run, [part.trace_id, *part.parts])
        self._account(run, 1)
        # At the back of the queue, so that the parts which have already arrived are read first.
        self._note_growth(run, len(seen), now)

    def end_cycle(self, run: OpenRun) -> None:
        """Its link leads into itself, so no trace is first. The lowest id names it, whichever came first."""
        lowest = min([run.trace_id, *run.parts])
        if lowest != run.trace_id and not run.is_late:
            for index in (self._runs, run.share.settling, run.share.waiting, self._oversized, self._grown):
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
        run.has_changed = True
        if self._shares.stop_waiting(run):
            run.share.settling[run.trace_id] = run

    def _note_growth(self, run: OpenRun, records: int, now: float) -> None:
        if interval := self._settings.early_check_interval:
            if run.trace_id not in self._grown:
                run.unseen_since, self._grown[run.trace_id] = now, run
            if now - run.unseen_since <= max(interval - self._settings.settle, interval / 2):
                run.aged_fragments = len(run.refs)
        run.has_changed = True
        if not run.is_taken:
            self._queue(run, records)

    def _queue(self, run: OpenRun, records: int) -> None:
        self._shares.stop_waiting(run)
        run.share.settling[run.trace_id] = run
        run.share.settling.move_to_end(run.trace_id)
        if records > self._settings.max_spans_per_run or run.size > self._settings.max_run_size:
            self._oversized[run.trace_id] = run

    def next_due(self, now: float) -> tuple[OpenRun, Reason] | None:
        """A run that is over. The caller takes or closes it, or for a `settled` one may `keep_waiting`."""
        self._clock.advance(now)
        settings, shares, quiet = self._settings, self._shares, self._clock.time
        if self._oversized:
            return _first(self._oversized), "run_limit"
        while run := shares.next_quiet(settings.settle, quiet, waiting=False):
            # A late span's parent may be gone for good, and its finding should not wait for it.
            if not run.awaited or run.is_late:
                return run, "settled"
            self.keep_waiting(run)
        if run := shares.next_quiet(settings.idle_timeout, quiet, waiting=True):
            return run, "idle"
        for run in self._runs.values():
            if now - run.opened < settings.max_run_age:
                break
            if not run.is_taken:
                return run, "max_age"
        share = shares.largest() if self._must_evict(now) else None
        return None if share is None else (self._next_to_evict(share, now), "evicted")

    def next_to_look_at(self, now: float) -> OpenRun | None:
        """A run that has grown, and is not over."""
        for run in self._grown.values():
            if now - run.unseen_since < self._settings.early_check_interval:
                break
            if not run.is_taken:
                return self._grown.pop(run.trace_id)
        return None

    def look_again(self, run: OpenRun, now: float) -> None:
        """After a look: its newest spans will be old enough by the next."""
        if run.aged_fragments < len(run.refs):
            self._note_growth(run, 0, now)

    def has_settled(self, run: OpenRun, now: float) -> bool:
        """By the wall clock: enough for a run that is being closed anyway."""
        return now - run.active >= self._settings.settle

    def keep_waiting(self, run: OpenRun) -> None:
        if run.share.settling.pop(run.trace_id, None):
            self._shares.start_waiting(run)

    def extend_wait(self, run: OpenRun) -> None:
        """For an idle run."""
        self._unqueue(run)
        run.quiet_since = run.share.clock.time
        self._shares.start_waiting(run)

    def take(self, run: OpenRun, *, to_close: bool) -> None:
        """It stays open, and can grow, until `give_back`, `close` or `close_first`."""
        self._unqueue(run)
        self._account(run, -1)
        run.is_taken, run.is_closing, run.has_changed = True, to_close, False
        self._account(run, 1)

    def give_back(self, run: OpenRun) -> None:
        self._account(run, -1)
        run.is_taken = run.is_closing = False
        self._account(run, 1)
        self._queue(run, len(as_set(run.ids)))

    def close(self, run: OpenRun) -> None:
        if self.is_linked(run):
            self._wake_callers(run)
            for waiting in self._continuing.find([run.trace_id, *run.parts]):
                self._wake(waiting)
            self._requesting.remove(run)
            for part in run.parts:
                del self._parts[part]
        self._unqueue(run)
        self._runs.pop(run.trace_id, None)
        self._grown.pop(run.trace_id, None)
        self._account(run, -1)

    def close_first(self, run: OpenRun, record: ClosedRun, checked: Extent, now: float) -> None:
        """For a run that grew while it was checked. What came since stays open, as late spans do."""
        self._account(run, -1)
        run.earlier, run.opened, run.spans = record, now, run.spans - checked.spans
        run.is_damaged = run.is_damaged or record.cut
        if not record.refs:
            run.refs, run.size = run.refs[checked.fragments :], run.size - checked.size
            run.ids, run.awaited = packed(as_set(run.ids) - as_set(checked.ids)), b""
            run.stored = sum(length for _, length in run.refs)
        self._account(run, 1)
        self._runs.move_to_end(run.trace_id)
        self.give_back(run)

    def _unqueue(self, run: OpenRun) -> None:
        self._shares.stop_waiting(run)
        run.share.settling.pop(run.trace_id, None)
        self._oversized.pop(run.trace_id, None)

    def _must_evict(self, now: float) -> bool:
        """Refusals stop the clock, so a full assembler would stay full: after `settle` of that, room is made."""
        load = self._shares.load(self._shares.staying)
        if load < _FULL:
            self._full_since = None
        stuck = self._full_since is not None and now - self._full_since >= self._settings.settle
        self._evicting = load >= _EVICT_TO and (self._evicting or stuck)
        return load > 1 or self._evicting

    def _next_to_evict(self, share: Share, now: float) -> OpenRun:
        """One that looks finished, else the one that has been silent longest."""
        while share.settling and self.has_settled(run := _first(share.settling), now):
            if not run.awaited:
                return run
            self.keep_waiting(run)
        return _first(share.waiting or share.settling)

    def _account(self, run: OpenRun, sign: int) -> None:
        self._shares.account(run, sign)
        self.spans += sign * run.spans


def _first(runs: Mapping[bytes, OpenRun]) -> OpenRun:
    return next(iter(runs.values()))
