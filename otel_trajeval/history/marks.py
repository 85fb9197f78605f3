"""What people said of findings: right, or a false alarm. Each mark is one object beside the tables, and is kept.

Stored: within a format, add fields only with defaults.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from otel_trajeval.history.objects import Entry, Objects

log = logging.getLogger(__name__)

FORMAT = 1
Label = Literal["right", "false_alarm"]
_ROOT = f"marks/v{FORMAT}"
_READERS = 16  # a bucket answers slowly, and to many at once


class Subject(Struct, frozen=True):
    """One finding of a run, by what both its row and its content know of it."""

    check: str
    agent: str | None = None
    tool: str | None = None
    step: int | None = None  # the first that it names


class Mark(Struct, kw_only=True):
    trace_id: str
    finding: Subject
    level: str
    label: Label
    note: str = ""  # redacted
    marked: float  # Unix seconds
    time: float  # of the run; this and the next three outlast its row
    service: str | None = None
    service_version: str | None = None
    tenant: str | None = None


class Marks:
    """Every method blocks, and may raise `Unreachable`. The last to mark a finding wins."""

    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._known: dict[Entry, Mark | None] = {}

    def put(self, mark: Mark) -> None:
        self._objects.put(_name(mark.trace_id, mark.finding), msgspec.json.encode(mark))
        # A bucket dates its objects to the second, so the entry may look unchanged.
        self._known = {entry: one for entry, one in self._known.items() if one and one.trace_id != mark.trace_id}

    def remove(self, trace_id: str, finding: Subject) -> None:
        self._objects.delete([_name(trace_id, finding)])

    def of_run(self, trace_id: str) -> list[Mark]:
        return [mark for entry in self._entries(_folder(trace_id)) if (mark := self._read(entry))]

    def all(self) -> list[Mark]:
        """The latest first."""
        entries, known = self._entries(_ROOT), self._known
        new = [entry for entry in entries if entry not in known]
        with ThreadPoolExecutor(_READERS) as pool:
            known = known | dict(zip(new, pool.map(self._read, new), strict=True))
        self._known = known = {entry: known[entry] for entry in entries}
        return sorted(filter(None, known.values()), key=lambda mark: -mark.marked)

    def _entries(self, folder: str) -> list[Entry]:
        return [entry for entry in self._objects.list(folder) if entry.name.endswith(".json")]

    def _read(self, entry: Entry) -> Mark | None:
        data = self._objects.get(entry.name)
        try:
            return None if data is None else msgspec.json.decode(data, type=Mark)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            log.warning("skipping %s: %s", self._objects.url(entry.name), error)
            return None


def _folder(trace_id: str) -> str:
    return f"{_ROOT}/{xxh3_64_hexdigest(trace_id.encode())}"


def _name(trace_id: str, finding: Subject) -> str:
    return f"{_folder(trace_id)}/{xxh3_64_hexdigest(msgspec.json.encode(finding))}.json"
