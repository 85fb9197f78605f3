"""Keeps the guard's server running. It has a process of its own, so that no check or burst of spans holds it up."""

import asyncio
import logging
import pickle
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from otel_trajeval.config.settings import GuardServerSettings
from otel_trajeval.model import InputError
from otel_trajeval.service.children import start_child
from otel_trajeval.service.guard import server
from otel_trajeval.service.runtime import Runtime

log = logging.getLogger(__name__)

_POLL, _SILENCE, _GRACE = 0.25, 60, 3  # seconds
_LOST = (OSError, EOFError, pickle.UnpicklingError)


async def start_guard(runtime: Runtime) -> Callable[[], list[int]]:
    """Returns what gives its process id, if it runs. Raises `InputError` when it cannot listen."""
    if settings := runtime.config.guard:
        supervisor = _Supervisor(runtime, settings)
        runtime.stack.push_async_callback(asyncio.to_thread, supervisor.stop)
        await supervisor.start()
        runtime.health.check("guard", lambda: supervisor.problem)
        runtime.start(supervisor.run())
        return supervisor.process_ids
    return list


class _Supervisor:
    def __init__(self, runtime: Runtime, settings: GuardServerSettings) -> None:
        self._config, self._metrics, self._settings = runtime.config, runtime.metrics, settings
        self.problem: str | None = None

    def process_ids(self) -> list[int]:
        return [self._process.pid]

    async def start(self) -> None:
        config = self._config
        self._checks = config.evaluator.checks
        self._process, self._channel = start_child(server.__name__, _SILENCE)
        try:
            address, problem = await self._exchange((config.log_level, self._settings, config.processor, self._checks))
        except _LOST:
            address, problem = "", "the guard's process did not start"
        if problem:
            raise InputError(problem)
        log.info("Guard on %s", address)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_POLL)
            checks, known = self._config.evaluator.checks, self._checks
            try:
                for spec, labels, value in await self._exchange(None if checks is known else checks):
                    self._metrics.count(spec, labels, value)
                self._checks = checks
            except _LOST:
                await self._restart()

    def stop(self) -> None:
        """It first answers the requests that it has."""
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            self._channel.send(server.STOP)
            self._process.wait(_GRACE)
        self._kill()

    async def _restart(self) -> None:
        self.problem = "its process ended or is stuck"
        while self.problem:
            log.error("restarting the guard: %s", self.problem)
            self._kill()
            try:
                await self.start()
                self.problem = None
            except InputError as error:
                self.problem = "; ".join(error.problems)
                await asyncio.sleep(1)

    def _kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._channel.close()

    async def _exchange(self, message: object) -> Any:
        def exchange() -> Any:
            self._channel.send(message)
            return self._channel.receive()

        return await asyncio.to_thread(exchange)
