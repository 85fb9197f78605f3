"""The `bearertokenauth` extension: receivers ask for one of its tokens, and exporters send the first."""

import hmac
import re
from pathlib import Path
from typing import Any, Self

from msgspec import Struct

from otel_trajeval.documents import Secret, read_text
from otel_trajeval.model import InputError
from otel_trajeval.network.rotating import Rotating

HEADER_NAME = re.compile(r"[\w.-]+", re.ASCII)  # what both gRPC and HTTP can carry
TOKEN = re.compile(r"[!-~]+")
_NOT_A_TOKEN = "a token is ASCII letters, digits and punctuation, with no space"
_RELOAD_INTERVAL = 1


class BearerSettings(Struct, frozen=True):
    token: Secret | None = None
    tokens: list[Secret] = []
    filename: Path | None = None
    scheme: str = "Bearer"
    header: str = "Authorization"

    def __post_init__(self) -> None:
        if self.token and self.tokens:
            raise ValueError("give token or tokens, not both")
        if not HEADER_NAME.fullmatch(self.header) or not HEADER_NAME.fullmatch(self.scheme or "none"):
            raise ValueError("header and scheme are each one word")

    def read(self) -> list[str]:
        """Raises `InputError`. The file wins, as in the Collector."""
        if self.filename:
            return _read_file(self.filename)
        tokens = [token.strip() for token in self.tokens or [self.token or Secret()]]
        if not all(tokens):
            raise InputError("needs a token that is not empty, in token, tokens or filename")
        if not all(map(TOKEN.fullmatch, tokens)):
            raise InputError(_NOT_A_TOKEN)
        return tokens


def _read_file(path: Path) -> list[str]:
    tokens = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        token = re.sub(r"(^|\s)#.*", "", line).strip()
        if token and not TOKEN.fullmatch(token):
            raise InputError(f"{path}:{number}: {_NOT_A_TOKEN}")
        if token.startswith(("'", '"')):
            raise InputError(f"{path}:{number}: write the token without quotes")
        if token:
            tokens.append(token)
    if not tokens:
        raise InputError(f"{path} holds no token")
    return tokens


class Bearer:
    def __init__(self, settings: BearerSettings) -> None:
        self.header = settings.header.lower()
        self.challenge = {"WWW-Authenticate": settings.scheme or "Bearer"}
        self._prefix = f"{settings.scheme} ".lstrip()
        self._tokens = Rotating([settings.filename], settings.read, _RELOAD_INTERVAL)

    @property
    def token(self) -> str:
        return self._tokens.current()[0]

    @property
    def credentials(self) -> dict[str, str]:
        return {self.header: self._prefix + self.token}

    def refusal(self, offered: str | None) -> str | None:
        """Why a request with this value of the header may not pass. It never quotes the value."""
        if not offered:
            return f"the request has no {self.header} header"
        scheme, token = offered[: len(self._prefix)], offered[len(self._prefix) :].strip()
        if scheme.lower() != self._prefix.lower():
            return f'the {self.header} header must start with "{self._prefix}"'
        if token.isascii() and any(hmac.compare_digest(token, known) for known in self._tokens.current()):
            return None
        return "the token is not valid"


class Authenticator:
    """The name of an extension. Reading the configuration links it to that extension's settings."""

    extension: BearerSettings

    def __init__(self, name: str) -> None:
        self.name = name

    @classmethod
    def parse(cls, value: Any) -> Self:
        if not isinstance(value, str):
            raise ValueError("expected the name of a bearertokenauth extension")
        return cls(value)


class Auth(Struct, frozen=True):
    authenticator: Authenticator

    def build(self) -> Bearer:
        return Bearer(self.authenticator.extension)
