from collections.abc import Collection, Mapping
from typing import Protocol

from otel_trajeval.assembly import ClosedRun


class RunOwner(Protocol):
    """What the receiver needs of whoever holds the open runs, since another replica may take over at any time.

    The methods run on the processor's thread, and may raise `sqlite3.Error`.
    """

    @property
    def is_crowded(self) -> bool:
        """Whether reading should pause until some runs have closed. Any thread may ask."""

    def checkpoint(self, trace_ids: Collection[bytes]) -> set[bytes]:
        """Returns those that are still open. By then the results of the others are on disk."""

    def release(self, trace_ids: Collection[bytes]) -> None:
        """Drops open runs. Whichever replica gets their partition will read their spans again."""

    def adopt(self, records: Mapping[bytes, ClosedRun]) -> None:
        """Takes runs that other replicas closed, so that their spans are duplicates or late, and never a new run."""
