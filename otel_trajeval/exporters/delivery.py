"""Sends one request in pieces, so that a record that a backend refuses takes no other record with it."""

import asyncio
from collections import deque
from collections.abc import Callable

from otel_trajeval.exporters.exporter import Exporter, ExportFailed, Signal
from otel_trajeval.otlp.pieces import halves, pieces

REQUEST_SIZE = 3 << 20  # under the 4 MiB that gRPC servers take by default


class Delivery:
    def __init__(self, signal: Signal, request: bytes, on_drop: Callable[[ExportFailed], None]) -> None:
        self._signal, self._on_drop = signal, on_drop
        self._waiting = deque([request])
        self._delivered = 0
        self.has_progressed = False

    @property
    def remainder(self) -> bytes:
        """What has been neither delivered nor dropped."""
        return b"".join(self._waiting)

    async def send(self, exporter: Exporter) -> int:
        """As `Exporter.send`. A failure that it raises is about the whole of `remainder`."""
        if len(self._waiting[0]) > REQUEST_SIZE:
            self._waiting = deque(await asyncio.to_thread(pieces, self._signal, self._waiting[0], REQUEST_SIZE))
        rejected = 0
        while self._waiting:
            try:
                rejected += await exporter.send(self._signal, self._waiting[0])
                self._delivered += 1
            except ExportFailed as error:
                # Metrics that a backend finds wrong would be searched again at every push.
                if error.fault is None or (error.fault == "content" and self._signal == "metrics"):
                    raise
                if parts := await asyncio.to_thread(halves, self._signal, self._waiting[0]):
                    self._waiting.popleft()
                    self._waiting.extendleft(reversed(parts))
                    continue
                if len(self._waiting) == 1 and not self._delivered:
                    raise
                self._on_drop(error)
            self._waiting.popleft()
            self.has_progressed = True
        return rejected
