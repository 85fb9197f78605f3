"""Reads the body of an HTTP request, within a limit that holds before and after decompression."""

import asyncio
import gzip
import mmap
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from io import BytesIO
from typing import Any, TypeVar

import cramjam
from aiohttp import web
from aiohttp.http import HttpProcessingError

from otel_trajeval.receivers.receiver import Refused

T = TypeVar("T")

_MAX_CONCURRENT_LARGEST = 4  # bodies in flight may total this many of the largest
_READ_TIMEOUT = 60
_SNAPPY_FRAMING = b"\xff\x06\x00\x00sNaPpY"


class Rejected(Exception):
    """Sending it again cannot help."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


class BodyReader:
    """One for each server. `limit` is its `max_request_body_size`."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._in_flight = 0
        self._decoding = asyncio.Semaphore(2)  # inflating and parsing multiply a body's size

    @asynccontextmanager
    async def read(self, request: web.Request, parse: Callable[[bytes], T]) -> AsyncIterator[T]:
        """Gives what `parse` made of the body, in a thread. The body counts as in flight until the block ends.

        Raises `Rejected`, `Refused`, and whatever `parse` does.
        """
        encoding = request.headers.get("Content-Encoding", "").lower()
        body = bytearray()
        try:
            await self._receive(request, body)
            async with self._decoding:
                parsed = await asyncio.to_thread(lambda: parse(decompress(bytes(body), encoding, self._limit)))
            yield parsed
        finally:
            self._in_flight -= len(body)

    async def _receive(self, request: web.Request, body: bytearray) -> None:
        _check_size(request.content_length or 0, self._limit)
        try:
            async with asyncio.timeout(_READ_TIMEOUT):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._in_flight += len(chunk)
                    _check_size(len(body), self._limit)
                    if self._in_flight > _MAX_CONCURRENT_LARGEST * max(self._limit, 16 << 20):
                        raise Refused("busy", "too many request bytes are in flight")
        except (TimeoutError, ConnectionError, HttpProcessingError, web.RequestPayloadError):
            raise Rejected(400, "undecodable", "the request body arrived incomplete") from None


def decompress(body: bytes, encoding: str, limit: int) -> bytes:
    """Raises `Rejected`. It never makes more than one byte past the limit."""
    if encoding not in ("", "identity", *_DECODERS):
        raise Rejected(415, "media_type", f"Content-Encoding must be one of {', '.join(_DECODERS)}, or absent")
    try:
        plain = _DECODERS[encoding](body, limit) if body and encoding in _DECODERS else body
    except (OSError, EOFError, zlib.error, cramjam.DecompressionError) as error:
        raise Rejected(400, "undecodable", f"not valid {encoding}: {error}") from None
    _check_size(len(plain), limit)
    return plain


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Rejected(413, "too_large", f"the request exceeds max_request_body_size, {limit:,} bytes")


def _gzip(body: bytes, limit: int) -> bytes:
    return gzip.GzipFile(fileobj=BytesIO(body)).read(limit + 1)


def _deflate(body: bytes, limit: int) -> bytes:
    """HTTP's `deflate` is zlib's format, but some clients leave out its header."""
    has_header = body[0] & 15 == zlib.DEFLATED and int.from_bytes(body[:2]) % 31 == 0
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    plain = stream.decompress(body, limit + 1)
    if len(plain) <= limit and not stream.eof:
        raise EOFError("it ends early")
    return plain


def _snappy(body: bytes, limit: int) -> bytes:
    """One block, though older Collectors sent frames under this name."""
    if body.startswith(_SNAPPY_FRAMING):
        return _into_buffer(cramjam.snappy.decompress_into, body, limit)
    _check_size(cramjam.snappy.decompress_raw_len(body), limit)
    return bytes(cramjam.snappy.decompress_raw(body))


def _into_buffer(decode: Callable[[bytes, Any], int], body: bytes, limit: int) -> bytes:
    # cramjam takes no limit, but stops at the end of a buffer. A mapped page takes memory only once it is written.
    with mmap.mmap(-1, limit + 1, mmap.MAP_PRIVATE) as buffer:
        try:
            return buffer[: decode(body, buffer)]
        except cramjam.DecompressionError as error:
            if "failed to write whole buffer" in str(error):
                _check_size(len(buffer), limit)
            raise


# By the names that the Collector takes.
_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": _gzip,
    "zstd": partial(_into_buffer, cramjam.zstd.decompress_into),
    "snappy": _snappy,
    "x-snappy-framed": partial(_into_buffer, cramjam.snappy.decompress_into),
    "deflate": _deflate,
    "zlib": _deflate,
    "lz4": partial(_into_buffer, cramjam.lz4.decompress_into),
}
