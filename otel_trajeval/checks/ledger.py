"""The one piece of state that checks share across traces: what each conversation has written and approved."""

from collections.abc import Mapping, Sequence
from typing import Protocol


class LedgerUnavailable(Exception):
    """The check that asked reports `unknown`."""


class Ledger(Protocol):
    """Keys are keyed hashes, and values are short. Calls block, so they must fail fast with `LedgerUnavailable`."""

    def record(self, entries: Mapping[str, str], seconds: float) -> dict[str, str]:
        """Stores each entry whose key is free, atomically and for that long. Returns what each key now holds."""

    def look_up(self, keys: Sequence[str]) -> dict[str, str]:
        """Leaves out the keys that hold nothing."""

    def close(self) -> None: ...
