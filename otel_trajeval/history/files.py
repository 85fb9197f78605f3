"""How a table's files are named, and which of them count.

A file never changes. Merging writes a new one, then a note that names those it replaces, and deletes them only after
`GRACE`, so that a reader who has listed them can finish.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from otel_trajeval.history.objects import PARTIAL, Entry, Objects
from otel_trajeval.history.schema import FORMAT, Table

ROOT = f"v{FORMAT}"
GRACE = 600  # seconds

_NAME = re.compile(r"/(\d{13})-(\d+)-(\d+)-([0-9a-f]{16})\.parquet$")


class File(NamedTuple):
    written: float  # for a merged file, when the last of its parts was
    name: str
    level: int  # how many times its rows have been merged
    size: int
    checksum: str

    def is_whole(self, data: bytes) -> bool:
        return xxh3_64_hexdigest(data) == self.checksum


class Note(NamedTuple):
    entry: Entry
    replaced: Sequence[str]


class Listing(NamedTuple):
    files: list[File]  # oldest first
    cut: list[Entry]  # they do not have the size that their names give
    foreign: list[Entry]
    partial: list[Entry]  # being written, or left by a crash
    notes: list[Note]

    @property
    def replaced_size(self) -> int:
        return sum(int(found[3]) for note in self.notes for name in note.replaced if (found := _NAME.search(name)))


def store(objects: Objects, table: Table, data: bytes, written: float, level: int = 0) -> File:
    day, checksum = datetime.fromtimestamp(written, UTC).date(), xxh3_64_hexdigest(data)
    name = f"{ROOT}/{table}/day={day}/{round(written * 1000):013}-{level}-{len(data)}-{checksum}.parquet"
    objects.put(name, data)
    return File(written, name, level, len(data), checksum)


def note_replacement(objects: Objects, table: Table, merged: File, parts: Sequence[File]) -> None:
    names = [part.name for part in parts if part.name != merged.name]
    objects.put(f"{ROOT}/replaced/{table}/{merged.level}-{merged.checksum}.txt", "\n".join(names).encode())


class Catalogue:
    """Remembers the notes that it has read, since they never change."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._notes: dict[Table, dict[Entry, Sequence[str]]] = {}

    def list(self, table: Table) -> Listing:
        # Notes first: a note is written after its merged file, so the listing that follows has that file.
        known = self._notes.get(table, {})
        notes = self._notes[table] = {
            entry: known.get(entry) or self._read_note(table, entry)
            for entry in self._objects.list(f"{ROOT}/replaced/{table}")
            if not entry.name.endswith(PARTIAL)
        }
        replaced = {name for names in notes.values() for name in names}
        listing = Listing([], [], [], [], [Note(*note) for note in notes.items()])
        for entry in self._objects.list(f"{ROOT}/{table}"):
            found = _NAME.search(entry.name)
            if entry.name in replaced:
                continue
            if entry.name.endswith(PARTIAL):
                listing.partial.append(entry)
            elif not found:
                listing.foreign.append(entry)
            elif entry.size != int(found[3]):
                listing.cut.append(entry)
            else:
                listing.files.append(File(int(found[1]) / 1000, entry.name, int(found[2]), entry.size, found[4]))
        listing.files.sort()
        return listing

    def _read_note(self, table: Table, entry: Entry) -> Sequence[str]:
        """What it names will be deleted, so a damaged one must name nothing but this table's files."""
        names = (self._objects.get(entry.name) or b"").decode(errors="replace").split()
        return [name for name in names if re.fullmatch(rf"{ROOT}/{table}/day=[\d-]+{_NAME.pattern}", name)]
