"""What a queue and a lease store must do. `tests/queues/test_contract.py` holds every implementation to it.

The queue delivers at least once. Leases turn that into one judgement a run.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

Claim = Literal["granted", "held", "done"]


class Unavailable(Exception):
    """Try again later."""


class Delivery(Struct, frozen=True):
    key: str
    payload: bytes
    receipt: Any  # the queue's own


class DeadLetter(Struct, frozen=True):
    key: str
    payload: bytes
    reason: str


class Backlog(Struct, frozen=True):
    jobs: int  # published and not yet acknowledged
    oldest_age: float  # seconds


class Queue(Protocol):
    """Every method may raise `Unavailable`."""

    max_payload: int

    @property
    def expired(self) -> Mapping[str, int]:
        """Jobs that were deleted before anyone received them, by topic."""

    @property
    def stalled_for(self) -> float:
        """Seconds since `receive` last made progress, or had none to make."""

    async def publish(self, jobs: Sequence[tuple[str, bytes]]) -> None:
        """Takes keys with payloads. When it returns they are durable."""

    async def receive(self, limit: int, wait: float) -> list[Delivery]:
        """Up to `limit` jobs not yet handed out here, or none after `wait` seconds."""

    async def acknowledge(self, delivery: Delivery) -> None:
        """In any order. What is never acknowledged is delivered again after a restart."""

    async def dead_letter(self, delivery: Delivery, reason: str) -> None:
        """Sets the job aside, and acknowledges it."""

    async def dead_letters(self) -> list[DeadLetter]: ...

    async def replay_dead_letters(self) -> int:
        """Moves them back into the queue, and says how many."""

    async def backlog(self) -> Backlog: ...

    async def close(self) -> None: ...


class Leases(Protocol):
    """Every key expires. Every method is atomic, and may raise `Unavailable`."""

    async def acquire(self, key: str, owner: str, seconds: float) -> Claim:
        """Its owner renews a lease by acquiring it again."""

    async def release(self, key: str, owner: str) -> None:
        """Does nothing unless `owner` holds it."""

    async def complete(self, key: str, seconds: float) -> None:
        """For that long, `acquire` answers `done`."""

    async def check(self) -> None:
        """Returns when the store can be used."""

    async def close(self) -> None: ...
