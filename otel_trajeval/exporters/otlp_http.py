import asyncio
import gzip
from typing import Literal
from urllib.parse import SplitResult, urlsplit

import aiohttp

from otel_trajeval.documents import Duration
from otel_trajeval.exporters.exporter import ExportFailed, Signal, rejected_in
from otel_trajeval.exporters.otlp import OtlpClientSettings

_RETRYABLE = frozenset({429, 502, 503, 504})
_MAX_RESPONSE = 4 << 20


class OtlpHttpSettings(OtlpClientSettings, frozen=True):
    endpoint: str | None = None
    traces_endpoint: str | None = None
    metrics_endpoint: str | None = None
    logs_endpoint: str | None = None
    encoding: Literal["proto"] = "proto"
    timeout: Duration = Duration(30)

    def __post_init__(self) -> None:
        if not self._urls or not all(url.scheme in ("http", "https") and url.hostname for url in self._urls):
            raise ValueError("needs an endpoint that starts with http:// or https://")
        has_header = self.auth or "authorization" in map(str.lower, self.headers)
        if has_header and any("@" in url.netloc for url in self._urls):
            raise ValueError("an endpoint with a user cannot have `auth` or an Authorization header too")
        super().__post_init__()

    @property
    def _urls(self) -> list[SplitResult]:
        urls = (self.endpoint, self.traces_endpoint, self.metrics_endpoint, self.logs_endpoint)
        try:
            return [urlsplit(url) for url in urls if url]
        except ValueError:  # whose text may quote a password
            return []

    @property
    def plain_text_hosts(self) -> list[str]:
        return [url.hostname or "" for url in self._urls if url.scheme == "http"]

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
        self._bearer = settings.auth.build() if settings.auth else None
        self._keys = settings.tls.build()
        self._session = aiohttp.ClientSession(headers=headers, timeout=aiohttp.ClientTimeout(settings.timeout))

    async def send(self, signal: Signal, request: bytes) -> int:
        if self._settings.compression == "gzip":
            request = await asyncio.to_thread(gzip.compress, request, 1)
        url = self._settings.url_for(signal) or ""
        try:
            async with self._session.post(
                url,
                data=request,
                headers=self._bearer.credentials if self._bearer else None,
                ssl=self._keys.current().context,
                server_hostname=self._settings.tls.server_name_override if url.startswith("https:") else None,
                allow_redirects=False,
            ) as response:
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
