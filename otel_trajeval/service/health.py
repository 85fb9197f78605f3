"""The `health_check` extension: what is wrong now, and whether a restart would help."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from otel_trajeval.config.settings import HealthSettings
from otel_trajeval.network import serve_http
from otel_trajeval.queues.queue import Unavailable
from otel_trajeval.telemetry.logs import report_outage

log = logging.getLogger(__name__)

_PROBE_EVERY = 1
_INTAKE = ("service", "journal", "state.db", "processor")  # what taking a request depends on


class Health:
    def __init__(self, stall_timeout: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._stall_timeout, self._clock = stall_timeout, clock
        self.phase: str | None = "starting"  # None while it runs
        self._checks: dict[str, Callable[[], str | None]] = {"service": lambda: self.phase}
        self._loops: dict[str, Callable[[], float]] = {}
        self._last_outage = clock()

    def check(self, part: str, problem: Callable[[], str | None]) -> None:
        self._checks[part] = problem

    def expect_progress(self, part: str, stalled_for: Callable[[], float]) -> None:
        self._loops[part] = stalled_for

    def watch(self, part: str, probe: Callable[[], Awaitable[object]]) -> Awaitable[None]:
        """Returns the work of probing until cancelled. `probe` raises `Unavailable`."""
        problem: str | None = "not reached yet"
        self.check(part, lambda: problem)

        async def keep_probing() -> None:
            nonlocal problem
            has_failed = False
            while True:
                try:
                    await probe()
                    if has_failed:
                        log.info("%s: working again", part)
                    problem, has_failed = None, False
                except Unavailable as error:
                    problem, has_failed, self._last_outage = str(error), True, self._clock()
                    report_outage(error)
                await asyncio.sleep(_PROBE_EVERY)

        return keep_probing()

    def stalls(self) -> dict[str, str]:
        """Time spent waiting for something that is down does not count: a restart would not bring it back."""
        if self._outages():
            self._last_outage = self._clock()
        since_outage = self._clock() - self._last_outage
        stalled = {part: min(read(), since_outage) for part, read in self._loops.items()}
        return {part: f"no progress for {age:.0f}s" for part, age in stalled.items() if age > self._stall_timeout}

    def problems(self) -> dict[str, str]:
        return self._outages() | self.stalls()

    def intake_problems(self) -> dict[str, str]:
        return {part: problem for part, problem in self.problems().items() if part in _INTAKE}

    def _outages(self) -> dict[str, str]:
        return {part: problem for part, read in self._checks.items() if (problem := read())}


class HealthServer:
    def __init__(self, settings: HealthSettings, health: Health) -> None:
        self._endpoint = settings.endpoint
        self._paths = {
            settings.path: health.problems,
            "/readyz": health.problems,
            "/readyz/intake": health.intake_problems,
            "/livez": health.stalls,
        }
        self._runner: web.AppRunner | None = None

    async def start(self) -> str:
        application = web.Application()
        application.router.add_get("/{path:.*}", self._answer)
        self._runner, address = await serve_http(application, self._endpoint)
        return f"Health check on {address}"

    async def stop(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    async def _answer(self, request: web.Request) -> web.Response:
        if request.path not in self._paths:
            raise web.HTTPNotFound
        problems = self._paths[request.path]()
        return web.json_response({"healthy": not problems, "problems": problems}, status=503 if problems else 200)
