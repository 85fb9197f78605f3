"""Finds damage to the SQLite files, and makes it known to every process that uses them.

Whoever finds it writes the reason to a file beside the database, such as `ledger.db-error`.
"""

import logging
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

log = logging.getLogger(__name__)

SET_ASIDE = "damaged"  # the folder
VITAL_FILES = ("state.db", "queue.db", "ledger.db", "budget.db")  # making one again loses data, so a person decides

_SMALL = 4 << 20


class Damaged(sqlite3.DatabaseError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f'{path} is damaged ({reason}); see "A damaged database" in the runbooks')
        self.path, self.reason = path, reason


def error_code(error: Exception) -> int | None:
    code: int | None = getattr(error, "sqlite_errorcode", None)
    return code and code & 0xFF


def is_damage(error: Exception) -> bool:
    # Python itself reports text that is not UTF-8, with no code.
    is_bad_text = isinstance(error, UnicodeDecodeError) or str(error).startswith("Could not decode to UTF-8")
    return is_bad_text or error_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def header_forbids_writing(path: Path, error: Exception) -> bool:
    """SQLite takes one damaged byte there to forbid writing."""
    is_refused = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_READONLY
    return is_refused and all(os.access(each, os.W_OK) for each in (path, *path.parent.glob(f"{path.name}-*")))


def read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=10)


def find(path: Path, *, quickly: bool = False) -> str | None:
    """What is wrong with the file. A connection of its own reads it, because a cache of pages can hide damage."""
    try:
        with closing(read_only(path)) as sql:
            sql.execute("SELECT * FROM sqlite_master").fetchall()
            if quickly and path.stat().st_size > _SMALL:
                return None
            [(answer,)] = sql.execute("PRAGMA integrity_check(1)")
            return None if answer == "ok" else str(answer.splitlines()[-1])
    except (sqlite3.Error, OSError, UnicodeDecodeError) as error:
        return str(error) if is_damage(error) else None  # whoever uses the file reports the other errors


def check_folder(folder: Path) -> None:
    """Reads all of each vital file. One that has been replaced since it was damaged is trusted again."""
    for path in (folder / name for name in VITAL_FILES):
        if reason := find(path):
            note(path, reason)
        else:
            forget(path)


def patrol(folder: Path) -> None:
    """Reads all of each small file, and the start of each large one."""
    for path in (folder / name for name in VITAL_FILES):
        if not noted(path) and (reason := find(path, quickly=True)):
            note(path, reason)


def note(path: Path, reason: str) -> Damaged:
    with suppress(OSError):
        _note_of(path).touch(mode=0o600)
        _note_of(path).write_text(reason, "utf-8")
    return Damaged(path, reason)


def noted(path: Path) -> Damaged | None:
    try:
        return Damaged(path, _note_of(path).read_text("utf-8", "replace")) if path.exists() else None
    except OSError:
        return None


def forget(path: Path) -> None:
    with suppress(OSError):
        _note_of(path).unlink()


def set_aside(path: Path, reason: str) -> None:
    """Only the latest of each name is kept. Raises `OSError`."""
    folder = path.with_name(SET_ASIDE)
    folder.mkdir(mode=0o700, exist_ok=True)
    for name in (f"{path.name}-shm", f"{path.name}-wal", path.name):  # a new file must never meet the old log
        (folder / name).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            path.with_name(name).rename(folder / name)
    log.error("%s is damaged (%s), and was moved to %s", path, reason, folder)


def _note_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-error")
