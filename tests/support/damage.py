"""Ways in which a SQLite file is damaged."""

import random
import sqlite3
from contextlib import closing

PAGE = 4096


def checkpoint(path):
    """Otherwise its log may hold a sound copy of every page."""
    with closing(sqlite3.connect(path)) as sql:
        while sql.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            pass


def _in_place(change):
    def damage(path):
        checkpoint(path)
        data = change(path.read_bytes())
        with path.open("r+b") as file:
            file.write(data)
            file.truncate()

    return damage


DAMAGES = {
    "garbage": _in_place(lambda data: random.Random(16).randbytes(len(data))),
    "header": _in_place(lambda data: bytes(16) + data[16:]),
    "pages": _in_place(lambda data: data[:PAGE].ljust(len(data), b"\xff")),
    "cut short": _in_place(lambda data: data[: PAGE + 100]),
}
