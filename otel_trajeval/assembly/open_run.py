"""An open run, and the share of the assembler that its service has."""

from collections import OrderedDict
from collections.abc import Sequence
from typing import Final

from otel_trajeval.assembly.closed import ClosedRun, Ref
from otel_trajeval.assembly.ids import Ids, as_bytes, cost_of
from otel_trajeval.model.ties import Ties

# Measured costs of the bookkeeping, in bytes.
_RUN_COST: Final = 850
_REF_COST: Final = 130
_TIES_COST: Final = 2500
_KEY_COST: Final = 130


class OpenRun:
    def __init__(self, trace_id: bytes, share: "Share", opened: float, earlier: ClosedRun | None) -> None:
        self.trace_id = trace_id
        self.share = share
        self.opened = opened
        self.earlier = earlier  # what has been reported of it
        self.refs: list[Ref] = []
        self.ids: Ids = b""
        self.awaited: Ids = b""
        self.active = 0.0
        self.quiet_since = 0.0  # on its share's clock
        self.unseen_since = 0.0  # when the first span came that no early look has seen
        self.aged_fragments = 0  # those that will have been here for a while at the next early look
        self.size = 0  # of its spans
        self.stored = 0  # in the journal
        self.spans = 0  # not yet evaluated
        self.is_tied = False  # it is in the joiner's indexes, or has been
        self.links: tuple[bytes, ...] = ()
        self.parts: Sequence[bytes] = ()  # the ids of the traces that were joined to it
        self.ties: Ties | None = None  # once they were needed, and until more spans come
        self.is_own_run = False  # its link is known to lead to no caller
        self.is_damaged = False  # the journal may have lost some of its spans
        self.is_taken = False  # by a checker, so no timer runs
        self.is_closing = False  # and it may come back counted
        self.has_changed = False  # since it was taken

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

    @property
    def quiet_for(self) -> float:
        return self.share.clock.time - self.quiet_since


class Extent:
    """How much a run held when it was taken."""

    def __init__(self, run: OpenRun) -> None:
        self.fragments = len(run.refs)
        self.ids = as_bytes(run.ids)
        self.size = run.size
        self.spans = run.spans


class Clock:
    """Follows another clock, but stops while senders may be held up."""

    def __init__(self, now: float) -> None:
        self.time = 0.0
        self._counted_until = now

    def advance(self, now: float) -> None:
        if now > self._counted_until:
            self.time += now - self._counted_until
            self._counted_until = now

    def hold(self, until: float) -> None:
        self._counted_until = max(self._counted_until, until)


class Usage:
    def __init__(self) -> None:
        self.runs = self.memory = self.stored = 0

    def add(self, runs: int, memory: int, stored: int) -> None:
        self.runs += runs
        self.memory += memory
        self.stored += stored


class Share:
    """One service's open runs. Refusing its requests stops no other service's clock."""

    def __init__(self, service: str | None, now: float) -> None:
        self.service = service  # None for the services that have no name, or that came when all shares were taken
        self.clock = Clock(now)
        self.used_at = now
        self.settling: OrderedDict[bytes, OpenRun] = OrderedDict()  # by last activity
        self.waiting: OrderedDict[bytes, OpenRun] = OrderedDict()  # quiet, but not whole
        self.usage = Usage()
        self.staying = Usage()  # without the runs that are closing
