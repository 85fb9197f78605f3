import asyncio
import gzip
import zlib
from functools import partial
from io import BytesIO
from typing import Any

import msgspec
from aiohttp import web
from aiohttp.http import HttpProcessingError
from google.protobuf import json_format
from google.rpc import code_pb2, status_pb2

from otel_trajeval.documents import ByteSize, Endpoint
from otel_trajeval.network import ServerSettings, serve_http
from otel_trajeval.otlp import Batch, Signal, Undecodable, otlp_json, split
from otel_trajeval.receivers.receiver import RETRY_AFTER_SECONDS, Intake, Refused, response_to

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_MAX_CONCURRENT_LARGEST = 4  # bodies in flight may total this many of the largest
_READ_TIMEOUT = 60


class HttpSettings(ServerSettings, frozen=True):
    endpoint: Endpoint = Endpoint("localhost:4318")
    max_request_body_size: ByteSize = ByteSize(64 << 20)
    traces_url_path: str = "/v1/traces"
    logs_url_path: str = "/v1/logs"


class _Rejected(Exception):
    """Sending it again cannot help."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


class HttpReceiver:
    def __init__(self, settings: HttpSettings, intake: Intake) -> None:
        self._settings = settings
        self._intake = intake
        self._bearer = settings.auth.build() if settings.auth else None
        self._limit = settings.max_request_body_size
        self._in_flight = 0
        self._decoding = asyncio.Semaphore(2)  # inflating and parsing multiply a body's size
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
        body = bytearray()
        try:
            if request.content_type not in (_JSON, _PROTOBUF):
                raise _Rejected(415, "media_type", f"Content-Type must be {_PROTOBUF} or {_JSON}")
            await self._read(request, body)
            encoding = request.headers.get("Content-Encoding", "identity").lower()
            async with self._decoding:
                batch = await asyncio.to_thread(self._decode, signal, bytes(body), encoding, request.content_type)
            await asyncio.shield(asyncio.wrap_future(self._intake.submit(batch)))
        except _Rejected as rejection:
            self._intake.count_refused(rejection.reason)
            status = status_pb2.Status(code=code_pb2.INVALID_ARGUMENT, message=str(rejection))
            return _reply(request, rejection.status, status)
        except Refused as refusal:
            response = _reply(request, 503, status_pb2.Status(code=code_pb2.UNAVAILABLE, message=str(refusal)))
            response.headers["Retry-After"] = str(RETRY_AFTER_SECONDS)
            return response
        finally:
            self._in_flight -= len(body)
        return _reply(request, 200, response_to(batch))

    async def _read(self, request: web.Request, body: bytearray) -> None:
        self._check_size(request.content_length or 0)
        try:
            async with asyncio.timeout(_READ_TIMEOUT):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._in_flight += len(chunk)
                    self._check_size(len(body))
                    if self._in_flight > _MAX_CONCURRENT_LARGEST * max(self._limit, 16 << 20):
                        self._intake.count_refused("busy")
                        raise Refused("busy", "too many request bytes are in flight")
        except (TimeoutError, ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise _Rejected(400, "undecodable", "the request body did not arrive whole") from None

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise _Rejected(413, "too_large", f"the request exceeds max_request_body_size, {self._limit:,} bytes")

    def _decode(self, signal: Signal, body: bytes, encoding: str, content_type: str) -> Batch:
        try:
            if encoding == "gzip":
                body = gzip.GzipFile(fileobj=BytesIO(body)).read(self._limit + 1)
            elif encoding not in ("identity", ""):
                raise _Rejected(415, "media_type", "Content-Encoding must be gzip, or absent")
            self._check_size(len(body))
            if content_type == _JSON:
                usual = otlp_json.usual_traces(body) if signal == "traces" else None
                body = usual or otlp_json.to_protobuf(signal, otlp_json.parse_json(body or b"{}"))
            return split(signal, body)
        except (OSError, EOFError, zlib.error) as error:
            raise _Rejected(400, "undecodable", f"not valid gzip: {error}") from None
        except (Undecodable, msgspec.DecodeError) as error:
            raise _Rejected(400, "undecodable", str(error)) from None


def _reply(request: web.Request, status: int, message: Any) -> web.Response:
    if request.content_type == _PROTOBUF:
        return web.Response(status=status, body=message.SerializeToString(), content_type=_PROTOBUF)
    return web.Response(status=status, body=msgspec.json.encode(json_format.MessageToDict(message)), content_type=_JSON)
