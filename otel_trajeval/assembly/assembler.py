"""Tracks open traces and says when each is over. It holds ids and journal positions, never content."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Literal

from otel_trajeval.assembly.closed import ClosedRun, Ref
from otel_trajeval.assembly.ids import Ids, as_set, cost_of, packed
from otel_trajeval.assembly.settings import AssemblySettings
from otel_trajeval.otlp import Fragment

Reason = Literal["settled", "idle", "max_age", "run_limit", "evicted", "shutdown"]

# Measured costs of the bookkeeping below, in bytes.
_RUN_COST, _REF_COST = 700, 130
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

    @property
    def memory(self) -> int:
        return _RUN_COST + cost_of(self.ids) + cost_of(self.awaited) + _REF_COST * len(self.refs)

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
        self._quiet, self._counted_until = 0.0, now
        self._full_since: float | None = None
        self._evicting = False
        self.stored = self.memory = self.spans = self._peak_memory = 0

    def __len__(self) -> int:
        return len(self._runs)

    def get(self, trace_id: bytes) -> OpenRun | None:
        return self._runs.get(trace_id)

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

    def add(self, fragment: Fragment, ref: Ref, earlier: ClosedRun | None, now: float) -> int:
        """Returns how many of its records are new."""
        self._advance(now)
        trace_id = fragment.trace_id
        run = self._runs.get(trace_id)
        if run is None:
            run = self._runs[trace_id] = OpenRun(trace_id, now, earlier)
            if earlier is not None:
                run.refs, run.ids, run.size = list(earlier.refs), earlier.ids, earlier.size
                run.stored = sum(length for _, length in earlier.refs)
        else:
            self._account(run, -1)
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
        if len(seen) > self._settings.max_spans_per_run or run.size > self._settings.max_run_size:
            self._oversized[trace_id] = run
        return fresh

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

    def close(self, run: OpenRun) -> None:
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
