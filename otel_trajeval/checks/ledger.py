"""The one piece of state that checks share across traces: what each conversation has written and approved."""

import hmac
from collections.abc import Mapping, Sequence
from typing import Protocol

from msgspec import Struct


class LedgerUnavailable(Exception):
    """The check that asked reports `unknown`."""


class Ledger(Protocol):
    """Keys are keyed hashes, and values are short. Calls block, so they must fail fast with `LedgerUnavailable`."""

    def record(self, entries: Mapping[str, str], seconds: float) -> dict[str, str]:
        """Stores each entry whose key is free, atomically and for that long. Returns what each key now holds."""

    def look_up(self, keys: Sequence[str]) -> dict[str, str]:
        """Leaves out the keys that hold nothing."""

    def close(self) -> None: ...


class Memory(Struct, gc=False):
    """One conversation's part of the ledger."""

    ledger: Ledger | None
    secret: str
    service: str | None
    conversation_id: str | None

    @property
    def of_conversation(self) -> Ledger | None:
        return self.ledger if self.conversation_id else None

    def key(self, *parts: str | bytes) -> str:
        """The conversation's id is in the key and not in the ledger, so the ledger alone confirms no guess."""
        key = repr((self.secret, self.service, self.conversation_id)).encode()
        return hmac.digest(key, repr(parts).encode(), "sha256")[:16].hex()
