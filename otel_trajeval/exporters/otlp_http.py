import asyncio
import gzip
import time
from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Literal, get_args
from urllib.parse import SplitResult, urlsplit

from otel_trajeval.documents import Duration
from otel_trajeval.exporters.exporter import ExportFailed, Fault, Signal, rejected_in
from otel_trajeval.exporters.otlp import OtlpClientSettings
from otel_trajeval.network.errors import describe_http_error
from otel_trajeval.network.proxies import proxy_for_url

_RETRYABLE = frozenset({407, 429, 502, 503, 504})  # 407 is from a proxy, so the backend has refused nothing
_FAULTS: dict[int, Fault] = {400: "content", 413: "size", 422: "content"}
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
        import aiohttp

        self._settings = settings
        # Not the session's headers, which aiohttp also shows to a proxy.
        self._headers = {name.lower(): str(value) for name, value in settings.headers.items()}
        self._headers["content-type"] = "application/x-protobuf"
        if settings.compression == "gzip":
            self._headers["content-encoding"] = "gzip"
        self._bearer = settings.auth.build() if settings.auth else None
        self._keys = settings.tls.build()
        self._proxies = {url: proxy_for_url(url) for url in map(settings.url_for, get_args(Signal)) if url}
        self._session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(settings.timeout))

    async def send(self, signal: Signal, request: bytes) -> int:
        import aiohttp

        if self._settings.compression == "gzip":
            request = await asyncio.to_thread(gzip.compress, request, 1)
        url = self._settings.url_for(signal) or ""
        try:
            async with self._session.post(
                url,
                data=request,
                headers=self._headers | (self._bearer.credentials if self._bearer else {}),
                proxy=self._proxies.get(url),
                ssl=self._keys.current().context,
                server_hostname=self._settings.tls.server_name_override if url.startswith("https:") else None,
                allow_redirects=False,
            ) as response:
                body = await response.content.read(_MAX_RESPONSE) if response.status <= 400 else b""
        except (aiohttp.ClientError, TimeoutError) as error:
            raise ExportFailed(describe_http_error(error), retryable=True) from None
        if response.status < 300:
            return rejected_in(signal, body)
        message = f"HTTP {response.status}"
        if response.status in _RETRYABLE:
            raise ExportFailed(message, retryable=True, retry_after=_retry_after(response.headers))
        # The Collector answers 400 to a body that is over its limit.
        if response.status == 400 and (b"too large" in body or b"exceeds max request body size" in body):
            raise ExportFailed(f"{message}: the request is too large", retryable=False, fault="size")
        raise ExportFailed(message, retryable=False, fault=_FAULTS.get(response.status))

    async def close(self) -> None:
        await self._session.close()


def _retry_after(headers: Mapping[str, str]) -> float:
    """Seconds. A date is measured from the response's own, as the two clocks may differ."""
    wait = headers.get("Retry-After", "")
    if wait.isdecimal():
        return float(wait)
    return max(0, _timestamp(wait) - (_timestamp(headers.get("Date", "")) or time.time()))


def _timestamp(text: str) -> float:
    try:
        date = parsedate_to_datetime(text)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return 0
