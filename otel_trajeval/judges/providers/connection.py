"""Where a provider's requests go, and which credentials go with them."""

import os
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from otel_trajeval.judges.settings import JudgeSettings
from otel_trajeval.model import InputError


class Connection:
    """What the environment holds for the vendor, be it a key or a header, must not go to another server."""

    def __init__(self, settings: JudgeSettings, vendor: str, route: str) -> None:
        """`vendor` starts the names of its variables. `route` is what its SDK appends to the address."""
        self._settings, self._vendor = settings, vendor
        variable = f"{vendor}_API_KEY"
        self.key = (settings.api_key or ("none" if settings.base_url else os.environ.get(variable, ""))).strip()
        if not self.key:
            raise InputError(f"the judge needs api_key, or {variable} in the environment")
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError("the judge's api_key holds a character that cannot be sent in a header")
        # The SDKs would append the route to the query.
        address = urlsplit(settings.base_url or "")
        self.query = dict(parse_qsl(address.query, keep_blank_values=True))
        path = address.path.rstrip("/").removesuffix(route)
        self._url = settings.base_url and address._replace(path=path, query="", fragment="").geturl()

    @property
    def secrets(self) -> list[str]:
        """What an error must not quote."""
        given = [self.key, *self._settings.headers.values(), *(v for k, v in self.query.items() if k != "api-version")]
        return [word for value in given for word in value.split()[-1:] if word != "none"]

    def client_options(self, omit: object, headers: dict[str, Any]) -> dict[str, Any]:
        """For either SDK's client. `omit` is its mark for a header that is not to be sent."""
        chosen: dict[str, Any] = {}
        if self._settings.base_url:
            own = {"authorization": f"Bearer {self.key}", "x-api-key": self.key}
            lines = os.environ.get(f"{self._vendor}_CUSTOM_HEADERS", "").split("\n")
            names = [line.partition(":")[0].strip() for line in lines if ":" in line]
            chosen = {name: own.get(name.lower(), omit) for name in names}
        for name, value in (headers | self._settings.headers).items():
            # The SDKs merge by exact spelling first.
            chosen |= dict.fromkeys([each for each in chosen if each.lower() == name.lower()] or [name], value)
        return {
            "api_key": self.key,
            "base_url": self._url,
            "default_query": self.query,
            "default_headers": chosen,
            "timeout": self._settings.timeout,
            "max_retries": 0,
        }
