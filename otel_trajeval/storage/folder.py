import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from otel_trajeval.documents import describe_os_error
from otel_trajeval.model import InputError


class FolderInUse(InputError):
    pass


@contextmanager
def claim_folder(folder: Path) -> Iterator[None]:
    """Creates it for its owner alone, and keeps other processes out until this one ends, however it ends."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise InputError(f"cannot use {folder} for storage: {describe_os_error(error)}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderInUse(f"another trajeval is using {folder}; give each its own `storage`") from None
        yield
