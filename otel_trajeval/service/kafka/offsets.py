"""How far each partition of the Collector's topic may be committed: up to its oldest open run."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Generic, TypeVar

from msgspec import Struct

Partition = TypeVar("Partition", bound=Hashable)


class _Progress(Struct):
    next: int  # every earlier record has been admitted
    first_offsets: dict[bytes, int] = {}  # of the traces that may be open, oldest first


class Offsets(Generic[Partition]):
    """Lasts for one assignment."""

    def __init__(self, ends: Mapping[Partition, int]) -> None:
        """An earlier owner may have read each partition up to its end at the assignment, or to anywhere if unknown."""
        self._ends = ends
        self._progress: dict[Partition, _Progress] = {}

    def begin(self, partition: Partition, offset: int) -> bool:
        """Says whether this record may have been read before."""
        self._progress.setdefault(partition, _Progress(offset))
        return offset < self._ends.get(partition, offset + 1)

    def is_open(self, partition: Partition, trace_id: bytes) -> bool:
        return trace_id in self._progress[partition].first_offsets

    def admitted(self, partition: Partition, offset: int, trace_ids: Iterable[bytes]) -> None:
        progress = self._progress[partition]
        progress.next = offset + 1
        for trace_id in trace_ids:
            progress.first_offsets.setdefault(trace_id, offset)

    def prune(self, still_open: Callable[[Collection[bytes]], set[bytes]]) -> set[bytes]:
        """Forgets the closed traces, and returns the open ones."""
        partitions = list(self._progress.values())
        found = still_open([trace_id for progress in partitions for trace_id in progress.first_offsets])
        for progress in partitions:
            progress.first_offsets = {key: offset for key, offset in progress.first_offsets.items() if key in found}
        return found

    def committable(self) -> dict[Partition, int]:
        return {key: next(iter(each.first_offsets.values()), each.next) for key, each in self._progress.items()}
