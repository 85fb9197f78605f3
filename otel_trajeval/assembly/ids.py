"""The eight-byte ids of a run's records. A set of them would be most of what an open run costs."""

from typing import Final

Ids = bytes | set[bytes]

_MAX_PACKED: Final = 128  # past this, unpacking them for each fragment would be quadratic
_COST_IN_A_SET: Final = 110


def packed(ids: set[bytes]) -> Ids:
    return b"".join(ids) if len(ids) <= _MAX_PACKED else ids


def as_set(ids: Ids) -> set[bytes]:
    return {ids[offset : offset + 8] for offset in range(0, len(ids), 8)} if isinstance(ids, bytes) else ids


def as_bytes(ids: Ids) -> bytes:
    return ids if isinstance(ids, bytes) else b"".join(ids)


def cost_of(ids: Ids) -> int:
    return len(ids) if isinstance(ids, bytes) else _COST_IN_A_SET * len(ids)
