"""Holds bytes in memory, and on disk once they are many."""

from tempfile import SpooledTemporaryFile, gettempdir
from typing import Self

from otel_trajeval.model import InputError

Place = tuple[int, int]  # an offset and a size
_IN_MEMORY = 16 << 20


class Spool:
    """A context manager. Add everything before reading."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._size = 0
        self.bytes_read = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add(self, data: bytes) -> Place:
        try:
            self._size += self._file.write(data)
        except OSError as error:
            raise InputError(f"cannot spool spans in {gettempdir()}: {error.strerror}; set TMPDIR") from None
        return self._size - len(data), len(data)

    def read(self, place: Place) -> bytes:
        self.bytes_read += place[1]
        self._file.seek(place[0])
        return self._file.read(place[1])

    def close(self) -> None:
        self._file.close()
