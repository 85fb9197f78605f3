import asyncio
import gzip
import ssl
from typing import Literal

import aiohttp

from otel_trajeval.documents import Duration, Secret
from otel_trajeval.exporters.exporter import ExportFailed, PushSettings, Signal, rejected_in
from otel_trajeval.exporters.tls import ClientTls

_RETRYABLE = frozenset({429, 502, 503, 504})
_MAX_RESPONSE = 4 << 20


class OtlpHttpSettings(PushSettings, frozen=True):
    endpoint: str | None = None
    traces_endpoint: str | None = None
    metrics_endpoint: str | None = None
    logs_endpoint: str | None = None
    tls: ClientTls = ClientTls()
    headers: dict[str, Secret] = {}
    compression: Literal["gzip", "none"] = "gzip"
    encoding: Literal["proto"] = "proto"
    timeout: Duration = Duration(30)

    def __post_init__(self) -> None:
        urls = [url for url in (self.endpoint, self.traces_endpoint, self.metrics_endpoint, self.logs_endpoint) if url]
        if not urls or not all(url.startswith(("http://", "https://")) for url in urls):
            raise ValueError("needs an endpoint that starts with http:// or https://")

    def url_for(self, signal: Signal) -> str | None:
        own: str | None = getattr(self, f"{signal}_endpoint")
        return own or (self.endpoint and f"{self.endpoint.rstrip('/')}/v1/{signal}")

    def build(self) -> "OtlpHttpExporter":
        return OtlpHttpExporter(self)


class OtlpHttpExporter:
    def __init__(self, settings: OtlpHttpSettings) -> None:
        self._settings = settings
        headers = {**settings.headers, "Content-Type": "application/x-protobuf"}
        if settings.compression == "gzip":
            headers["Content-Encoding"] = "gzip"
        self._session = aiohttp.ClientSession(
            headers=headers,
            timeout=aiohttp.ClientTimeout(settings.timeout),
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=settings.tls.ca_file)),
        )

    async def send(self, signal: Signal, request: bytes) -> int:
        if self._settings.compression == "gzip":
            request = await asyncio.to_thread(gzip.compress, request, 1)
        url = self._settings.url_for(signal) or ""
        try:
            async with self._session.post(url, data=request, allow_redirects=False) as response:
                if response.status < 300:
                    return rejected_in(signal, await response.content.read(_MAX_RESPONSE))
        except (aiohttp.ClientError, TimeoutError) as error:
            # The error's own text can hold the URL, and a URL a password.
            cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
            raise ExportFailed(cause, retryable=True) from None
        wait = response.headers.get("Retry-After", "")
        retryable = response.status in _RETRYABLE
        raise ExportFailed(
            f"HTTP {response.status}", retryable=retryable, retry_after=int(wait) if wait.isdecimal() else 0
        )

    async def close(self) -> None:
        await self._session.close()
