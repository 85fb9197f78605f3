"""Named objects in a folder or a bucket. Every call blocks, and may raise `Unreachable`."""

import fcntl
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import msgspec

from otel_trajeval.documents import describe_os_error
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

PARTIAL = ".partial"  # ends the name of a folder's file until it is whole


class Unreachable(InputError):
    """The folder or the bucket failed. Trying again may help."""


class Entry(NamedTuple):
    name: str
    size: int
    modified: float  # by the store's own clock


class Lease(msgspec.Struct):
    owner: str
    until: float

    @classmethod
    def is_open_to(cls, owner: str, stored: bytes | None) -> bool:
        try:
            lease = msgspec.json.decode(stored or b"", type=cls)
        except ValueError:
            return True
        return lease.owner == owner or lease.until <= time.time()

    @classmethod
    def encode(cls, owner: str, seconds: float) -> bytes:
        return msgspec.json.encode(cls(owner, time.time() + seconds))


class Objects(Protocol):
    """Names are relative, with `/` between their parts. The caller makes them: never use a client's text as one."""

    location: str

    def put(self, name: str, data: bytes) -> None:
        """Whole or not at all, and durable on return. It replaces an object of that name."""

    def get(self, name: str) -> bytes | None:
        """None if there is none."""

    def list(self, folder: str) -> Sequence[Entry]:
        """Everything beneath it, at any depth."""

    def delete(self, names: Sequence[str]) -> None:
        """One that is gone already is no error."""

    def lease(self, name: str, owner: str, seconds: float) -> bool:
        """Takes or renews it, unless another owner's is still running. A renewal for 0 seconds gives it up."""

    def url(self, name: str) -> str:
        """What DuckDB reads it by, after `attach`."""

    def attach(self, connection: "DuckDBPyConnection") -> None: ...


class Folder:
    def __init__(self, path: Path) -> None:
        self._path, self.location = path, str(path)

    def put(self, name: str, data: bytes) -> None:
        path = self._path / name
        partial = path.with_name(f".{os.urandom(8).hex()}{PARTIAL}")
        with self._errors():
            self._make(path.parent)
            try:
                with os.fdopen(os.open(partial, os.O_CREAT | os.O_WRONLY, 0o600), "wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            _sync(path.parent)

    def get(self, name: str) -> bytes | None:
        with self._errors(), suppress(FileNotFoundError):
            return (self._path / name).read_bytes()
        return None

    def list(self, folder: str) -> Sequence[Entry]:
        with self._errors():
            return list(self._walk(folder))

    def _walk(self, folder: str) -> Iterator[Entry]:
        # Another process may delete anything meanwhile.
        with suppress(FileNotFoundError), os.scandir(self._path / folder) as entries:
            for entry in entries:
                if entry.is_dir():
                    yield from self._walk(f"{folder}/{entry.name}")
                else:
                    with suppress(FileNotFoundError):
                        status = entry.stat()
                        yield Entry(f"{folder}/{entry.name}", status.st_size, status.st_mtime)

    def delete(self, names: Sequence[str]) -> None:
        with self._errors():
            for name in names:
                (self._path / name).unlink(missing_ok=True)
        for folder in {(self._path / name).parent for name in names} - {self._path}:
            with suppress(OSError):  # it is not empty
                folder.rmdir()

    def lease(self, name: str, owner: str, seconds: float) -> bool:
        path = self._path / name
        with self._errors():
            self._make(path.parent)
            with os.fdopen(os.open(path, os.O_CREAT | os.O_RDWR, 0o600), "r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if is_open := Lease.is_open_to(owner, file.read()):
                    file.seek(0)
                    file.write(Lease.encode(owner, seconds))
                    file.truncate()
                return is_open

    def url(self, name: str) -> str:
        return str(self._path / name)

    def attach(self, connection: "DuckDBPyConnection") -> None:
        pass

    def _make(self, folder: Path) -> None:
        for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
            missing.mkdir(mode=0o700, exist_ok=True)
            _sync(missing.parent)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unreachable(f"cannot use the history in {self._path}: {describe_os_error(error)}") from None


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
