import asyncio
import base64
import os
import threading
from pathlib import Path
from typing import Any, Literal

import msgspec
from google.protobuf import json_format

from otel_trajeval.documents import describe_os_error
from otel_trajeval.exporters.exporter import ExportFailed, PushSettings, Signal, parse_request
from otel_trajeval.model import InputError


class FileSettings(PushSettings, frozen=True):
    path: Path
    format: Literal["json", "proto"] = "json"
    append: bool = True  # the Collector's default would erase the verdicts at each restart

    def build(self) -> "FileExporter":
        return FileExporter(self)


class FileExporter:
    """Writes what the Collector's file exporter does: OTLP JSON a line, or length-prefixed protobuf."""

    def __init__(self, settings: FileSettings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        try:
            settings.path.parent.mkdir(parents=True, exist_ok=True)
            open(settings.path, "ab" if settings.append else "wb", opener=_open_private).close()
        except OSError as error:
            raise InputError(f"cannot write {settings.path}: {describe_os_error(error)}") from None

    async def send(self, signal: Signal, request: bytes) -> int:
        try:
            await asyncio.to_thread(self._write, signal, request)
        except OSError as error:
            raise ExportFailed(describe_os_error(error), retryable=True) from None
        return 0

    async def close(self) -> None:
        """The file is open only during a write, so that logrotate can move it."""

    def _write(self, signal: Signal, request: bytes) -> None:
        if self._settings.format == "proto":
            data = len(request).to_bytes(4) + request
        else:
            data = msgspec.json.encode(_as_otlp_json(signal, request)) + b"\n"
        with self._lock, open(self._settings.path, "ab", opener=_open_private) as file:
            file.write(data)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _as_otlp_json(signal: Signal, request: bytes) -> Any:
    return _with_hex_ids(json_format.MessageToDict(parse_request(signal, request), use_integers_for_enums=True))


def _with_hex_ids(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_hex_ids(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: base64.b64decode(item).hex() if key in ("traceId", "spanId", "parentSpanId") else _with_hex_ids(item)
        for key, item in value.items()
    }
