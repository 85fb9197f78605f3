"""Certificates and tokens are replaced on disk while the service runs."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from otel_trajeval.model import InputError

log = logging.getLogger(__name__)

T = TypeVar("T")


class Rotating(Generic[T]):
    """What `load` made of the files when it last could. It raises `InputError`, which only the first load passes on."""

    def __init__(self, files: Iterable[Path | None], load: Callable[[], T], interval: float) -> None:
        """An interval of 0 never looks again."""
        self._files, self._load = [file for file in files if file], load
        self._interval = interval if self._files and interval else float("inf")
        self._lock = threading.Lock()
        self._checked_at, self._stamps = time.monotonic(), self._read_stamps()
        self._value = load()

    def current(self) -> T:
        if time.monotonic() - self._checked_at >= self._interval:
            with self._lock:
                self._reload_if_changed()
        return self._value

    def _reload_if_changed(self) -> None:
        stamps = self._read_stamps()
        if stamps != self._stamps:
            try:
                self._value = self._load()
                log.info("read %s again", ", ".join(map(str, self._files)))
            except InputError as error:
                log.warning("%s; what was read before stays in force", error)
        self._checked_at, self._stamps = time.monotonic(), stamps

    def _read_stamps(self) -> list[object]:
        try:
            return [(status.st_ino, status.st_size, status.st_ctime_ns) for status in map(Path.stat, self._files)]
        except OSError:
            return []
