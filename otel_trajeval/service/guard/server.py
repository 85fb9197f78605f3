"""Answers `POST /v1/decide`, in a process that is started as `python -m` of this module."""

import asyncio
import logging
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import Any

import msgspec
from aiohttp import web

from otel_trajeval.backends.opening import open_ledger
from otel_trajeval.checks.ledger import Ledger
from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.config.settings import GuardServerSettings, ProcessorSettings
from otel_trajeval.guard.decision import Decision
from otel_trajeval.guard.engine import decide
from otel_trajeval.guard.requests import read_question
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.network import serve_http
from otel_trajeval.receivers.body import BodyReader, Rejected
from otel_trajeval.receivers.receiver import RETRY_AFTER_SECONDS, Refused
from otel_trajeval.service.children import Channel, channel_to_parent
from otel_trajeval.service.guard.lanes import Lanes
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.instruments import Labels
from otel_trajeval.telemetry.logs import log_at

log = logging.getLogger(__name__)

Measurement = tuple[names.Spec, Labels, float]
STOP = "stop"
_MAX_MEASUREMENTS = 100_000  # that wait for the parent


class _Decider:
    def __init__(self, settings: GuardServerSettings, checks: CheckSet, ledger: Ledger, key: str, lanes: Lanes) -> None:
        self.checks = checks
        self.measurements: deque[Measurement] = deque(maxlen=_MAX_MEASUREMENTS)
        self._ledger, self._key, self._lanes = ledger, key, lanes
        self._bearer = settings.auth.build() if settings.auth else None
        self._bodies = BodyReader(settings.max_request_body_size)

    async def answer(self, request: web.Request) -> web.Response:
        began = time.monotonic()
        if self._bearer and (reason := self._bearer.refusal(request.headers.get(self._bearer.header))):
            return self._refuse(401, "unauthenticated", reason, self._bearer.challenge)
        # A web page can post without asking first, but then it says where it is from.
        if "Origin" in request.headers and request.content_type != "application/json":
            return self._refuse(415, "media_type", "Content-Type must be application/json")
        checks = self.checks
        try:
            async with self._bodies.read(request, partial(read_question, checks=checks)) as question:
                decision, _ = await self._lanes.run(partial(decide, checks, self._ledger, self._key, question))
                self._measure(question.run, decision, time.monotonic() - began)
        except InputError as error:
            return self._refuse(400, "undecodable", "; ".join(error.problems[:5])[:2000])
        except Rejected as rejection:
            return self._refuse(rejection.status, rejection.reason, str(rejection))
        except Refused as refusal:
            return self._refuse(503, refusal.reason, str(refusal), {"Retry-After": str(RETRY_AFTER_SECONDS)})
        return _reply(200, {key: getattr(decision, key) for key in ("action", "findings", "message", "shadow")})

    def _measure(self, run: Trajectory, decision: Decision, seconds: float) -> None:
        service = (run.service or "", run.service_version or "")
        self.measurements.append((names.GUARD_DURATION, (), seconds))
        self.measurements.append((names.GUARD_DECISIONS, (*service, decision.action, decision.shadow or ""), 1))
        for finding in decision.findings:
            level = "shadow" if finding.shadow else finding.level
            self.measurements.append((names.GUARD_FINDINGS, (*service, finding.check, level), 1))

    def _refuse(self, status: int, reason: str, message: str, headers: dict[str, str] | None = None) -> web.Response:
        self.measurements.append((names.GUARD_REFUSED, (reason,), 1))
        return _reply(status, {"error": message.encode(errors="replace").decode()}, headers)


def _reply(status: int, body: dict[str, Any], headers: dict[str, str] | None = None) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(body), content_type="application/json", headers=headers)


def _follow_parent(channel: Channel, decider: _Decider) -> None:
    """It sends a new policy or nothing, and gets what was measured since."""
    with suppress(EOFError, ConnectionError):
        while (message := channel.receive()) != STOP:
            decider.checks = message or decider.checks
            channel.send([decider.measurements.popleft() for _ in range(len(decider.measurements))])


async def _serve(
    channel: Channel, lanes: Lanes, settings: GuardServerSettings, processor: ProcessorSettings, checks: CheckSet
) -> None:
    with closing(open_ledger(processor.queue, processor.storage)) as ledger:
        decider = _Decider(settings, checks, ledger, processor.hash_key or "", lanes)
        application = web.Application()
        application.router.add_post("/v1/decide", decider.answer)
        runner, address = await serve_http(application, settings.endpoint, settings.tls)
        channel.send((str(address), ""))
        await asyncio.to_thread(_follow_parent, channel, decider)
        await runner.cleanup()


def main() -> None:
    channel = channel_to_parent()
    with suppress(EOFError, ConnectionError):  # the parent is gone
        log_level, *parts = channel.receive()
        log_at(log_level)
        lanes = Lanes()
        try:
            with ThreadPoolExecutor(1) as thread:
                serving = thread.submit(asyncio.run, _serve(channel, lanes, *parts))
                serving.add_done_callback(lambda _: lanes.close())
                lanes.work()
            serving.result()
        except InputError as error:
            channel.send(("", "; ".join(error.problems)))


if __name__ == "__main__":
    main()
