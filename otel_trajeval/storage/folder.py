import fcntl
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from otel_trajeval.documents import describe_os_error
from otel_trajeval.model import InputError

log = logging.getLogger(__name__)

_OWN_ENTRY = re.compile(r"lock|strikes|journal(\.\w+)?|history|scratch|worker-\d+|damaged|\w+\.db(-\w+)?")


class FolderInUse(InputError):
    pass


@contextmanager
def claim_folder(folder: Path) -> Iterator[None]:
    """Makes it its owner's alone, and keeps other processes out until this one ends, however it ends."""
    try:
        for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
            missing.mkdir(mode=0o700, exist_ok=True)
        lock = os.fdopen(os.open(folder / "lock", os.O_CREAT | os.O_WRONLY, 0o600), "w")
        _make_private(folder)
    except OSError as error:
        raise InputError(f"cannot use {folder} for storage: {describe_os_error(error)}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderInUse(f"another trajeval is using {folder}; give each its own `storage`") from None
        yield


def _make_private(folder: Path) -> None:
    """A volume, or a restored backup, comes with wider modes. A folder with other things in it is not ours to close."""
    if folder.stat().st_mode & 0o077 and all(_OWN_ENTRY.fullmatch(entry.name) for entry in folder.iterdir()):
        with suppress(PermissionError):
            folder.chmod(0o700)
    if folder.stat().st_mode & 0o077:
        log.warning("%s is open to other users; give `storage` a folder of its own, owned by this user", folder)
