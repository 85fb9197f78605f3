"""The changes that the service has noticed. They are stored beside history, so every replica knows them.

Stored: within a format, add fields only with defaults.
"""

import logging
import time
from typing import Literal

import msgspec
from msgspec import Struct

from otel_trajeval.changes.change import Change
from otel_trajeval.history import Objects
from otel_trajeval.model import InputError

log = logging.getLogger(__name__)

FORMAT = 1
STANDS_FOR = 24 * 3600  # seconds, after which the new behaviour is the usual one
_NAME = "changes/state.json"


class Notice(Struct, kw_only=True):
    id: str
    service: str | None
    environment: str | None
    version: str | None
    basis: Literal["version", "period"]
    previous_version: str | None
    tool: str | None  # the one that it is about
    change: Change
    features: list[tuple[str, ...]]  # that of its message, and then all others with the same cause
    usual_gaps: list[str]  # which the comparison disregarded
    noticed: float  # Unix seconds
    reverted: float | None = None  # the time of the runs that showed the old behaviour again

    def stands(self, now: float) -> bool:
        return self.reverted is None and now < self.noticed + STANDS_FOR


class State(Struct, kw_only=True):
    format: int = FORMAT
    looked: float = 0  # when the last look ended
    notices: list[Notice] = []  # the oldest first
    compared: list[str] = []  # a hash of each comparison of the last look, which need not be made again


class _Head(Struct):
    format: int


def read_state(objects: Objects) -> State:
    """Blocks, and may raise `InputError`."""
    if (data := objects.get(_NAME)) is None:
        return State()
    try:
        if (found := msgspec.json.decode(data, type=_Head).format) != FORMAT:
            raise InputError(f"{objects.url(_NAME)} has format {found}, and this trajeval reads {FORMAT}")
        return msgspec.json.decode(data, type=State)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        log.warning("skipping %s, so changes may be announced again: %s", objects.url(_NAME), error)
        return State()


def write_state(objects: Objects, state: State) -> None:
    objects.put(_NAME, msgspec.json.encode(state))


def standing_changes(objects: Objects) -> list[Notice]:
    """Those whose metric is 1, the newest first. `read_state` also has those that ended in the last days."""
    return [notice for notice in reversed(read_state(objects).notices) if notice.stands(time.time())]
