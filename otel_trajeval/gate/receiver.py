"""A receiver for one command alone. Whatever arrives is that trial's, with no help from the agent."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager, suppress

from otel_trajeval.documents import Endpoint
from otel_trajeval.otlp import Batch, Fragment
from otel_trajeval.receivers.http_settings import HttpSettings
from otel_trajeval.receivers.otlp_grpc import GrpcReceiver, GrpcSettings
from otel_trajeval.receivers.otlp_http import HttpReceiver
from otel_trajeval.receivers.receiver import Receiver

HOST = "127.0.0.1"
MAX_BYTES = 256 << 20
_HTTP2_PREFACE = b"PRI "


class TrialReceiver:
    """One port speaks gRPC and HTTP: an agent's code picks its exporter, and both read the same variable."""

    def __init__(self) -> None:
        self.fragments: list[Fragment] = []
        self.loss: str | None = None
        self._size = 0
        self._behind: dict[bool, tuple[Receiver, int]] = {}
        self._starting = asyncio.Lock()
        self._connections: set[asyncio.StreamWriter] = set()

    def submit(self, batch: Batch) -> Future[None]:
        self._size += sum(len(fragment.data) for fragment in batch.fragments)
        if self._size > MAX_BYTES:
            self.loss = f"sent more than {MAX_BYTES >> 20} MiB of spans"
        else:
            self.fragments += batch.fragments
        if batch.signal == "traces" and batch.rejected:
            self.loss = "sent spans with invalid ids"
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def count_refused(self, reason: str) -> None:
        if reason != "busy":
            self.loss = f"sent a request that was rejected ({reason.replace('_', ' ')})"

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[str]:
        server = await asyncio.start_server(self._relay, HOST, 0)
        try:
            yield f"http://{HOST}:{server.sockets[0].getsockname()[1]}"
        finally:
            server.close()
            for connection in self._connections:
                connection.close()
            async with self._starting:
                for receiver, _ in self._behind.values():
                    await receiver.stop()

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections.add(writer)
        with suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            head = await reader.readexactly(len(_HTTP2_PREFACE))
            replies, onward = await asyncio.open_connection(HOST, await self._port(is_grpc=head == _HTTP2_PREFACE))
            onward.write(head)
            await asyncio.gather(_copy(reader, onward), _copy(replies, writer))
        writer.close()
        self._connections.discard(writer)

    async def _port(self, *, is_grpc: bool) -> int:
        async with self._starting:
            if is_grpc not in self._behind:
                free = Endpoint(f"{HOST}:0")
                receiver = GrpcReceiver(GrpcSettings(free), self) if is_grpc else HttpReceiver(HttpSettings(free), self)
                self._behind[is_grpc] = receiver, Endpoint(await receiver.start()).port
        return self._behind[is_grpc][1]


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
    finally:
        sink.close()
