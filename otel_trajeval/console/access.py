"""Who may ask. A page on another site must not be able to use a visitor's browser to reach the console."""

import ipaddress
from urllib.parse import urlsplit

from aiohttp import web

from otel_trajeval.config.console import ConsoleSettings
from otel_trajeval.console.problem import Problem
from otel_trajeval.network import is_loopback


class Access:
    def __init__(self, settings: ConsoleSettings) -> None:
        self.bearer = settings.auth.build() if settings.auth else None
        self._is_local = is_loopback(settings.endpoint.host)
        external = urlsplit(settings.external_url or "")
        self._external_origin = f"{external.scheme}://{external.netloc}".lower() if external.netloc else None
        names = (settings.endpoint.host, external.hostname, *settings.allowed_hosts)
        self._hosts = {name.lower() for name in names if name} - {"0.0.0.0", "::"}

    def check_source(self, request: web.Request) -> None:
        host, origin = request.headers.get("Host", "").lower(), request.headers.get("Origin")
        if not self._knows(host):
            advice = "If that name is yours, put it in the console's external_url or allowed_hosts."
            raise Problem(403, "Unknown host", f"The console does not answer to this Host header. {advice}")
        # A proxy may have ended TLS, so either scheme is its own.
        own = (f"http://{host}", f"https://{host}", self._external_origin)
        # A link from another site may open the page, which holds no data.
        is_foreign = request.path != "/" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if is_foreign or (origin is not None and origin.lower() not in own):
            advice = "Behind a proxy, set the console's external_url."
            raise Problem(403, "Foreign origin", f"The console answers only its own page. {advice}")

    def token_refusal(self, request: web.Request) -> str | None:
        return self.bearer.refusal(request.headers.get(self.bearer.header)) if self.bearer else None

    def _knows(self, host: str) -> bool:
        """Any port will do, since a tunnel changes it. Only a name can be pointed here by someone else."""
        try:
            name = "" if "@" in host or "/" in host else urlsplit(f"//{host}").hostname or ""
            return name in self._hosts or is_loopback(name) or (bool(ipaddress.ip_address(name)) and not self._is_local)
        except ValueError:
            return False
