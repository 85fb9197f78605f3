"""Writing a command's output files."""

import os
from collections.abc import Iterable
from pathlib import Path

from otel_trajeval.documents import describe_os_error
from otel_trajeval.model import InputError


def prepare(paths: Iterable[Path | None], others: Iterable[Path | None]) -> None:
    """Before the work, so that a mistyped path costs neither a run of the whole suite nor one of the `others`."""
    taken = {other.resolve() for other in others if other}
    for path in filter(None, paths):
        _make_room(path)
        if path.resolve() in taken and (path.is_file() or not path.exists()):
            raise InputError(f"{path} is named for two things, and one would overwrite the other")
        taken.add(path.resolve())


def _make_room(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {describe_os_error(error)}") from None
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


def write(path: Path, data: bytes, *, atomically: bool = False) -> None:
    """Not atomically by default, because the path may be a pipe or a file that CI holds open."""
    first = path.with_name(f".{path.name}.{os.getpid()}") if atomically and path.is_file() else path
    try:
        first.write_bytes(data)
        if first != path:
            first.replace(path.resolve())
    except OSError as error:
        raise InputError(f"cannot write {path}: {describe_os_error(error)}") from None
