"""What the processor and a checker send each other. All of it can be pickled."""

from collections.abc import Iterator, Sequence
from typing import Literal, overload

from msgspec import Struct

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.model.ties import Ties
from otel_trajeval.storage.journal import decompress
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry.measurements import Measurement

# A look is at a run that is still open. A run that is set aside is closed without being read.
Purpose = Literal["close", "look", "ties", "set_aside"]


class Fragments(Sequence[bytes]):
    """Decompressed one at a time, so that a large run is never held whole."""

    def __init__(self, blocks: Sequence[bytes | None]) -> None:
        self._blocks = blocks

    def __len__(self) -> int:
        return len(self._blocks)

    def __iter__(self) -> Iterator[bytes]:
        return map(_fragment, self._blocks)

    @overload
    def __getitem__(self, index: int) -> bytes: ...
    @overload
    def __getitem__(self, index: slice) -> "Fragments": ...
    def __getitem__(self, index: int | slice) -> "bytes | Fragments":
        return Fragments(self._blocks[index]) if isinstance(index, slice) else _fragment(self._blocks[index])


def _fragment(block: bytes | None) -> bytes:
    return b"" if block is None else decompress(block)


class Trace(Struct, kw_only=True):
    trace_id: bytes
    purpose: Purpose
    service: str | None
    blocks: list[bytes | None]  # from the journal, in the order of their arrival; None for one that is lost
    record: ClosedRun  # as it will be stored, but for what this check adds
    earlier_fragments: int = 0  # how many it had when it last closed
    aged_fragments: int = 0  # for a look, how many came long enough ago that their neighbours have too
    cut: bool = False  # more spans may exist than these
    lacks_caller: bool = False
    can_wait: bool = False
    is_joined: bool = False  # the joiner has had its say


class Outcome(Struct):
    # It may have to wait for spans that are still to come, or be joined to the other traces of a tool loop.
    must: Literal["wait", "join"] | None = None
    record: ClosedRun | None = None
    measurements: Sequence[Measurement] = ()
    ties: Ties | None = None
    error: str | None = None  # one bad run must never stop the service


class Checked(Struct):
    outcomes: list[Outcome]  # one for each trace
    items: list[OutboxItem]


class CheckerDied(Exception):
    """While it held the batch."""
