"""The settings of the `console` extension."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from otel_trajeval.documents import Duration, Endpoint
from otel_trajeval.network import ServerSettings, is_loopback

DEFAULT_ENDPOINT = Endpoint("localhost:8470")


class ConsoleSettings(ServerSettings, frozen=True):
    endpoint: Endpoint = DEFAULT_ENDPOINT
    external_url: str | None = None
    allowed_hosts: list[str] = []
    anonymous: bool = False
    idle_timeout: Duration = Duration(600)

    def __post_init__(self) -> None:
        if self.external_url and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w.~/-]*)?", self.external_url):
            raise ValueError("external_url must be a URL such as https://trajeval.example.com")
        if any(not re.fullmatch(r"[\w.-]+", name) for name in self.allowed_hosts):
            raise ValueError("allowed_hosts takes host names, with no scheme, port or wildcard")
        if self.anonymous and self.auth:
            raise ValueError("give auth or anonymous, not both")

    @property
    def is_exposed(self) -> bool:
        return not (is_loopback(self.endpoint.host) or self.authenticates or self.anonymous)

    def guarded_like(self, receivers: Iterable[ServerSettings]) -> "ConsoleSettings":
        """With the tokens and the TLS of the first receiver that authenticates, unless it has a way of its own."""
        like = next((each for each in receivers if each.authenticates), None)
        if like is None or self.authenticates or self.anonymous:
            return self
        # A receiver's certificate is seldom for localhost, and a token is safe there without one.
        needs_tls = not (like.auth and is_loopback(self.endpoint.host))
        return replace(self, auth=like.auth, tls=self.tls or (like.tls if needs_tls else None))
