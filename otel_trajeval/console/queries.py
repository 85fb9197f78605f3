"""Queries run in a process of their own, at a low priority, which lives only while someone uses the console.

So they never hold the service's interpreter lock, and an idle console holds no memory.
"""

import asyncio
import itertools
import os
import pickle
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress

from otel_trajeval.config.loading import Config
from otel_trajeval.console.messages import HEAD, Reply, Request, framed
from otel_trajeval.console.problem import Problem

_NICENESS, _MAX_WAITING, _TIMEOUT = 10, 64, 120
_NARROW = "Choose a shorter period or one service, and try again."


class Queries:
    def __init__(self, config: Config, idle_timeout: float) -> None:
        self._config, self._idle_timeout = config, idle_timeout
        self._child: _Child | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._starting = asyncio.Lock()

    async def ask(self, request: Request) -> Reply:
        """Raises `Problem`."""
        async with self._starting:
            child, policy = self._child, self._config.evaluator.policy
            if child is None or child.has_ended or (child.policy is not policy and not child.waiting):
                await self.stop()
                child = self._child = _Child(self._config)
                await child.connect()
        if len(child.waiting) >= _MAX_WAITING:
            raise Problem(503, "The console is busy", "Try again in a moment.")
        try:
            return await asyncio.wait_for(child.ask(request), _TIMEOUT)
        except TimeoutError:
            child.end()
            raise Problem(504, "That took too long", f"{_NARROW} Check that the history can be reached.") from None
        finally:
            self._end_when_idle(child)

    async def stop(self) -> None:
        if self._idle:
            self._idle.cancel()
        if self._child:
            self._child.end()
            await self._child.ended()

    def _end_when_idle(self, child: "_Child") -> None:
        if child is self._child:
            if self._idle:
                self._idle.cancel()
            self._idle = asyncio.get_running_loop().call_later(self._idle_timeout, child.end_if_idle)


class _Child:
    def __init__(self, config: Config) -> None:
        self.policy = config.evaluator.policy
        self.waiting: dict[int, asyncio.Future[Reply]] = {}
        self.has_ended = False
        self._config, self._numbers = config, itertools.count()
        self._reading: asyncio.Future[None] | None = None

    async def connect(self) -> None:
        config = self._config
        try:
            await asyncio.to_thread(self._spawn)
        except OSError as error:
            self.has_ended = True
            raise Problem(503, "Queries cannot start", f"The console could not start its process: {error}.") from None
        reader, self._writer = await asyncio.open_unix_connection(sock=self._socket)
        self._reading = asyncio.ensure_future(self._read(reader))
        self._writer.write(framed((config.processor, config.evaluator, config.path, config.log_level)))

    def _spawn(self) -> None:
        # A query that is killed cannot remove what it has spilled to disk.
        self._scratch = tempfile.mkdtemp(prefix="trajeval-console-")
        self._socket, theirs = socket.socketpair()
        variables = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1", "TMPDIR": self._scratch}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "otel_trajeval.console.child", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | variables,
                process_group=0,  # Ctrl-C is for the parent
            )
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, self._process.pid, os.getpriority(os.PRIO_PROCESS, 0) + _NICENESS)

    async def ask(self, request: Request) -> Reply:
        number = next(self._numbers)
        reply: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self.waiting[number] = reply
        try:
            self._writer.write(framed((number, request)))
            return await reply
        finally:
            del self.waiting[number]

    async def _read(self, reader: asyncio.StreamReader) -> None:
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                size = int.from_bytes(await reader.readexactly(HEAD))
                number, reply = pickle.loads(await reader.readexactly(size))
                if (waiting := self.waiting.get(number)) and not waiting.done():
                    waiting.set_result(reply)
        self.end()
        self._writer.close()
        for waiting in self.waiting.values():
            if not waiting.done():
                waiting.set_exception(
                    Problem(503, "The query was stopped", f"It may have run out of memory. {_NARROW}")
                )
        await asyncio.to_thread(self._process.wait)
        await asyncio.to_thread(shutil.rmtree, self._scratch, ignore_errors=True)

    def end(self) -> None:
        if not self.has_ended:
            self.has_ended = True
            self._process.kill()

    def end_if_idle(self) -> None:
        if not self.waiting:
            self.end()

    async def ended(self) -> None:
        if self._reading:
            await self._reading
