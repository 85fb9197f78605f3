import asyncio
from functools import partial
from typing import Any

import msgspec
from aiohttp import web
from google.protobuf import json_format
from google.rpc import code_pb2, status_pb2

from otel_trajeval.network import serve_http
from otel_trajeval.otlp import Batch, Signal, Undecodable, otlp_json, split
from otel_trajeval.receivers.body import BodyReader, Rejected
from otel_trajeval.receivers.http_settings import HttpSettings
from otel_trajeval.receivers.receiver import RETRY_AFTER_SECONDS, Intake, Refused, response_to

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"


class HttpReceiver:
    def __init__(self, settings: HttpSettings, intake: Intake) -> None:
        self._settings = settings
        self._intake = intake
        self._bearer = settings.auth.build() if settings.auth else None
        self._bodies = BodyReader(settings.max_request_body_size)
        self._runner: web.AppRunner | None = None

    async def start(self) -> str:
        application = web.Application()
        paths: dict[Signal, str] = {"traces": self._settings.traces_url_path, "logs": self._settings.logs_url_path}
        for signal, path in paths.items():
            application.router.add_post(f"/{path.lstrip('/')}", partial(self._export, signal))
        self._runner, address = await serve_http(application, self._settings.endpoint, self._settings.tls)
        return f"OTLP HTTP on {address}"

    async def stop(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    async def _export(self, signal: Signal, request: web.Request) -> web.Response:
        if self._bearer and (reason := self._bearer.refusal(request.headers.get(self._bearer.header))):
            self._intake.count_refused("unauthenticated")
            response = _reply(request, 401, status_pb2.Status(code=code_pb2.UNAUTHENTICATED, message=reason))
            response.headers.update(self._bearer.challenge)
            return response
        batch = None
        try:
            if request.content_type not in (_JSON, _PROTOBUF):
                raise Rejected(415, "media_type", f"Content-Type must be {_PROTOBUF} or {_JSON}")
            async with self._bodies.read(request, partial(_decode, signal, request.content_type)) as batch:
                await asyncio.shield(asyncio.wrap_future(self._intake.submit(batch)))
        except Rejected as rejection:
            self._intake.count_refused(rejection.reason)
            status = status_pb2.Status(code=code_pb2.INVALID_ARGUMENT, message=str(rejection))
            return _reply(request, rejection.status, status)
        except Refused as refusal:
            if batch is None:  # the intake counts those that reach it
                self._intake.count_refused(refusal.reason)
            response = _reply(request, 503, status_pb2.Status(code=code_pb2.UNAVAILABLE, message=str(refusal)))
            response.headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
            return response
        return _reply(request, 200, response_to(batch))


def _decode(signal: Signal, content_type: str, body: bytes) -> Batch:
    try:
        if content_type == _JSON:
            usual = otlp_json.usual_traces(body) if signal == "traces" else None
            body = usual or otlp_json.to_protobuf(signal, otlp_json.parse_json(body or b"{}"))
        return split(signal, body)
    except (Undecodable, msgspec.DecodeError) as error:
        raise Rejected(400, "undecodable", str(error)) from None


def _reply(request: web.Request, status: int, message: Any) -> web.Response:
    if request.content_type == _PROTOBUF:
        return web.Response(status=status, body=message.SerializeToString(), content_type=_PROTOBUF)
    return web.Response(status=status, body=msgspec.json.encode(json_format.MessageToDict(message)), content_type=_JSON)
