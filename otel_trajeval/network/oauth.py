"""The `oauth2client` extension: tokens from OAuth 2's client credentials grant."""

import asyncio
import base64
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote_plus, urlsplit

import msgspec
from msgspec import Struct

from otel_trajeval.documents import Duration, Secret, read_text
from otel_trajeval.model import InputError
from otel_trajeval.network.errors import describe_http_error
from otel_trajeval.network.proxies import proxy_for_url
from otel_trajeval.network.tls import ClientTls
from otel_trajeval.network.tokens import TOKEN, Bearer, BearerSettings

_PAUSE = 1  # seconds between attempts, since a client may reconnect ten times a second
_ERROR_CODES = ("invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "invalid_scope")


class NoToken(OSError):
    """An `OSError`, so that a client treats it as it does any failure to connect."""


class OAuthSettings(Struct, frozen=True):
    token_url: str
    client_id: str
    client_secret: Secret | None = None
    client_secret_file: Path | None = None
    scopes: list[str] = []
    endpoint_params: dict[str, str | list[str]] = {}
    tls: ClientTls = ClientTls()
    timeout: Duration = Duration(5)
    expiry_buffer: Duration = Duration(300)

    def __post_init__(self) -> None:
        url = urlsplit(self.token_url)
        if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
            raise ValueError("token_url must start with https:// or http://, and hold no user")
        if not (self.client_secret or self.client_secret_file):
            raise ValueError("needs client_secret or client_secret_file")

    def read(self) -> str:
        """The secret. Raises `InputError`. The file wins, as in the Collector."""
        return read_text(self.client_secret_file).strip() if self.client_secret_file else str(self.client_secret)


class _Grant(Struct):
    access_token: str
    expires_in: float | None = None


class OAuthClient:
    def __init__(self, settings: OAuthSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings, self._clock = settings, clock
        self._keys, self._proxy = settings.tls.build(), proxy_for_url(settings.token_url)
        self._renewal: asyncio.Task[None] | None = None
        self._token = self._failure = ""
        self._renew_at = self._expires_at = float("-inf")

    async def token(self) -> str:
        """Raises `NoToken`. Until the last token expires, nobody waits for the issuer, which may be down."""
        if self._clock() >= self._renew_at:
            if self._renewal is None or self._renewal.done():
                self._renewal = asyncio.create_task(self._renew())
            if self._clock() >= self._expires_at:
                await asyncio.shield(self._renewal)
        if self._clock() >= self._expires_at:
            raise NoToken(self._failure)
        return self._token

    def renew_soon(self) -> None:
        """For a token that was refused."""
        self._renew_at = min(self._renew_at, self._clock() + _PAUSE)

    async def _renew(self) -> None:
        asked_at = self._clock()
        try:
            grant = await self._ask()
        except (NoToken, InputError) as error:
            self._failure, self._renew_at = str(error), self._clock() + _PAUSE
            return
        lifetime = grant.expires_in or 2 * max(self._settings.expiry_buffer, _PAUSE)
        self._token, self._expires_at = grant.access_token, asked_at + lifetime
        self._renew_at = max(self._expires_at - min(self._settings.expiry_buffer, lifetime / 2), asked_at + _PAUSE)
        self._failure = "the token had expired when it arrived"

    async def _ask(self) -> _Grant:
        settings, secret = self._settings, self._settings.read()
        form: dict[str, Any] = {"grant_type": "client_credentials", **settings.endpoint_params}
        if settings.scopes:
            form["scope"] = " ".join(settings.scopes)
        basic = base64.b64encode(f"{quote_plus(settings.client_id)}:{quote_plus(secret)}".encode()).decode()
        status, body = await self._post(form, {"Authorization": f"Basic {basic}"})
        if status in (400, 401, 403):  # some issuers take the secret only in the form
            status, body = await self._post(form | {"client_id": settings.client_id, "client_secret": secret}, {})
        if status != 200:
            # The rest of the body may quote the secret.
            code = next((f", {code}" for code in _ERROR_CODES if code.encode() in body), "")
            raise NoToken(f"token_url answered HTTP {status}{code}")
        try:
            grant = msgspec.json.decode(body, type=_Grant, strict=False)
        except ValueError:
            grant = _Grant("")
        if not TOKEN.fullmatch(grant.access_token):
            raise NoToken("token_url answered without a valid access_token")
        return grant

    async def _post(self, form: dict[str, Any], headers: dict[str, str]) -> tuple[int, bytes]:
        import aiohttp

        settings = self._settings
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(settings.timeout)) as session,
                session.post(
                    settings.token_url,
                    data=form,
                    headers=headers,
                    proxy=self._proxy,
                    ssl=self._keys.current().context,
                    server_hostname=settings.tls.server_name_override if settings.token_url[:6] == "https:" else None,
                    allow_redirects=False,
                ) as response,
            ):
                return response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise NoToken(f"token_url is unreachable: {describe_http_error(error)}") from None


class TokenSource:
    """The name of an extension. Reading the configuration links it to that extension's settings."""

    extension: OAuthSettings | BearerSettings

    def __init__(self, name: str) -> None:
        self.name = name

    @classmethod
    def parse(cls, value: Any) -> Self:
        if not isinstance(value, str):
            raise ValueError("expected the name of an oauth2client or bearertokenauth extension")
        return cls(value)

    def build(self) -> OAuthClient | Bearer:
        return OAuthClient(self.extension) if isinstance(self.extension, OAuthSettings) else Bearer(self.extension)
