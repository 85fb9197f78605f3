"""How often a process has died while it checked each run.

A strike is written before a run is checked and cleared afterwards, so it outlives a crash of the whole service. The
file is `_MAGIC`, a count, and that many trace ids, one for each strike. Losing it costs only another attempt.
"""

import os
import struct
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_MAGIC = b"trajeval strikes 1\n"
_COUNT = struct.Struct("<I")
_ID_SIZE = 16
_MAX_RUNS = 1000


class Strikes:
    def __init__(self, path: Path) -> None:
        self._file = os.fdopen(os.open(path, os.O_CREAT | os.O_RDWR, 0o600), "r+b", buffering=0)
        self._lock = threading.Lock()
        self._confirmed = Counter(_parse(self._file.read()))
        self._running: set[bytes] = set()

    def of(self, trace_id: bytes) -> int:
        return self._confirmed.get(trace_id, 0)

    def add(self, trace_ids: Sequence[bytes]) -> None:
        """They count once the process dies."""
        with self._lock:
            self._running.update(trace_ids)
            self._write()

    def confirm(self, trace_ids: Sequence[bytes]) -> None:
        with self._lock:
            self._running.difference_update(trace_ids)
            self._confirmed.update(trace_ids)
            for oldest in list(self._confirmed)[:-_MAX_RUNS]:
                del self._confirmed[oldest]

    def clear(self, trace_ids: Sequence[bytes], *, earlier: bool = False) -> None:
        """With `earlier`, the runs have shown that they were not the cause of their strikes."""
        with self._lock:
            self._running.difference_update(trace_ids)
            for trace_id in trace_ids if earlier else ():
                del self._confirmed[trace_id]
            self._write()

    def close(self) -> None:
        with self._lock:
            self._running.clear()
            self._write()
            self._file.close()

    def _write(self) -> None:
        ids = [*self._confirmed.elements(), *self._running]
        with suppress(OSError, ValueError):  # a full disk or a closed file must not stop checking
            os.pwrite(self._file.fileno(), b"".join([_MAGIC, _COUNT.pack(len(ids)), *ids]), 0)


def _parse(data: bytes) -> list[bytes]:
    start = len(_MAGIC) + _COUNT.size
    if not data.startswith(_MAGIC) or len(data) < start:
        return []
    ids = data[start : start + _COUNT.unpack_from(data, len(_MAGIC))[0] * _ID_SIZE]
    return [ids[offset : offset + _ID_SIZE] for offset in range(0, len(ids) - _ID_SIZE + 1, _ID_SIZE)]
