"""The one piece of state that checks share across traces: what each conversation has written and approved."""

import hmac
from collections.abc import Iterable, Mapping, Sequence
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


class Write(Struct, frozen=True):
    """An entry that a check proposes for the ledger. It is stored only if its key is free."""

    key: str
    value: str
    seconds: float


class ReadOnlyLedger:
    """The ledger as one evaluation sees it: each key is read once, and nothing is stored until `commit`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._seen: dict[str, str | None] = {}
        self._failure: LedgerUnavailable | None = None
        self.proposed: list[Write] = []

    def look_up(self, keys: Sequence[str]) -> dict[str, str]:
        if self._failure:
            raise self._failure
        if unseen := [key for key in keys if key not in self._seen]:
            try:
                self._seen |= dict.fromkeys(unseen) | self._ledger.look_up(unseen)
            except LedgerUnavailable as error:
                self._failure = error
                raise
        return {key: value for key in keys if (value := self._seen[key]) is not None}

    def record(self, entries: Mapping[str, str], seconds: float) -> dict[str, str]:
        """For checks that call this in place of yielding a `Write`. It too only proposes."""
        self.proposed += [Write(key, value, seconds) for key, value in entries.items()]
        return {**entries, **self.look_up([*entries])}

    def commit(self, writes: Iterable[Write]) -> bool:
        """False when the checks saw what is no longer so, and must look again.

        That is when another replica took a key first, or when the ledger failed.
        """
        by_lifetime: dict[float, dict[str, str]] = {}
        for write in writes:
            if self._seen.get(write.key) is None and self._failure is None:
                by_lifetime.setdefault(write.seconds, {}).setdefault(write.key, write.value)
        is_as_seen = True
        for seconds, entries in by_lifetime.items():
            try:
                held = entries | self._ledger.record(entries, seconds)
            except LedgerUnavailable as error:
                self._failure = error
                return False
            self._seen |= held
            is_as_seen &= held == entries
        return is_as_seen


class LedgerView(Struct, gc=False):
    """One conversation's part of the ledger."""

    ledger: ReadOnlyLedger | None
    secret: str
    service: str | None
    conversation_id: str | None

    @property
    def of_conversation(self) -> ReadOnlyLedger | None:
        return self.ledger if self.conversation_id else None

    def key(self, *parts: str | bytes) -> str:
        """The conversation's id is in the key and not in the ledger, so the ledger alone confirms no guess."""
        return self._hash(self.conversation_id, parts)

    def service_key(self, *parts: str | bytes) -> str:
        """The same in every conversation of the service."""
        return self._hash(None, parts)

    def _hash(self, conversation_id: str | None, parts: tuple[str | bytes, ...]) -> str:
        key = repr((self.secret, self.service, conversation_id)).encode()
        return hmac.digest(key, repr(parts).encode(), "sha256")[:16].hex()
