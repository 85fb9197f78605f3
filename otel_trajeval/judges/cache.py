"""A model's valid replies on disk, one file each, so that processes can share a folder without locks."""

import hashlib
import logging
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec
from msgspec import Struct

from otel_trajeval.documents import describe_os_error
from otel_trajeval.judges.providers.provider import Prompt
from otel_trajeval.model import InputError

log = logging.getLogger(__name__)

T = TypeVar("T")

_BLOCK = 4096  # the least that a file takes on disk
_OWN_FILE = re.compile(r"[0-9a-f]{64}\.(?:json|\w+\.tmp)")
# Redaction keys its placeholders anew in each process, so the cache numbers them in order of appearance.
_PLACEHOLDER = re.compile(r"(?<=[\w.-]:)[0-9a-f]{8}(?=>)")
_NUMBERED = re.compile(r"(?<=:)#(\d{1,9})(?=>)")


class Entry(Struct, Generic[T], kw_only=True):
    """Stored. An entry of another format is a miss."""

    format: Literal[1] = 1
    reply: T
    shortened: bool


class Cache:
    def __init__(self, folder: Path, max_size: int) -> None:
        self._folder, self._max_size = folder, max_size
        self._written = 0  # bytes, since the last eviction
        self._has_warned = False
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"judge.cache: cannot use {folder} as a folder: {describe_os_error(error)}") from None

    def get(self, version: str, prompt: Prompt, kind: type[T]) -> Entry[T] | None:
        path, placeholders = self._locate(version, prompt)
        try:
            text = _NUMBERED.sub(lambda found: placeholders[int(found[1])], path.read_text("utf-8"))
            entry: Entry[T] = msgspec.json.decode(text, type=Entry[kind])  # type: ignore[valid-type]
        except (OSError, ValueError, IndexError, RecursionError):
            return None
        with suppress(OSError):  # a read-only cache still serves
            os.utime(path)
        return entry

    def put(self, version: str, prompt: Prompt, entry: Entry[T]) -> None:
        """A reply that was paid for is never lost to a full disk."""
        path, placeholders = self._locate(version, prompt)
        data = _numbered(msgspec.json.encode(entry).decode(), placeholders).encode()
        try:
            descriptor, temporary = tempfile.mkstemp(".tmp", f"{path.stem}.", self._folder)
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
            Path(temporary).replace(path)
        except OSError as error:
            if not self._has_warned:
                log.warning("cannot write to the judge's cache %s: %s", self._folder, describe_os_error(error))
            self._has_warned = True
        self._written += max(len(data), _BLOCK)
        if self._written > self._max_size / 10:
            self.evict()

    def evict(self) -> None:
        """Removes the least recently used entries that are over the limit, and no file of anyone else's."""
        if not self._written:
            return
        self._written, size = 0, 0
        files = []
        for path in self._folder.glob("*"):
            with suppress(OSError):  # another process may have removed it
                if _OWN_FILE.fullmatch(path.name):
                    files.append((path.stat(), path))
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime_ns):
            size += max(status.st_size, _BLOCK)
            if size > self._max_size:
                with suppress(OSError):
                    path.unlink()

    def _locate(self, version: str, prompt: Prompt) -> tuple[Path, list[str]]:
        placeholders = list(dict.fromkeys(_PLACEHOLDER.findall(prompt.user)))
        key = msgspec.json.encode([version, prompt.system, prompt.schema, _numbered(prompt.user, placeholders)])
        return self._folder / f"{hashlib.sha256(key).hexdigest()}.json", placeholders


def _numbered(text: str, placeholders: list[str]) -> str:
    numbers = {placeholder: f"#{number}" for number, placeholder in enumerate(placeholders)}
    return _PLACEHOLDER.sub(lambda found: numbers.get(found[0], found[0]), text)
