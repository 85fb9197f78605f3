"""Scalars with a spelling of their own. `parse` raises `ValueError` with what was expected."""

import re
from typing import Any, Self

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h|d)")
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


class Duration(float):
    """Seconds, spelt as Go spells them, or in days."""

    @classmethod
    def parse(cls, value: Any) -> Self:
        text = str(value).strip()
        if text != "0" and (not text or _DURATION_PART.sub("", text)):
            raise ValueError(f"expected a duration such as 500ms, 10s, 5m or 1h30m, got {value!r}")
        return cls(sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text)))


class ByteSize(int):
    @classmethod
    def parse(cls, value: Any) -> Self:
        found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([a-z]*)", str(value).strip().lower())
        if not found or found[2] not in _BYTES or float(found[1]) * _BYTES[found[2]] < 1:
            raise ValueError(f"expected a size such as 4096, 64MiB or 2GiB, got {value!r}")
        return cls(float(found[1]) * _BYTES[found[2]])


class Endpoint(str):
    """An address to listen on. An empty host is every interface, and port 0 is any free port."""

    @classmethod
    def parse(cls, value: Any) -> Self:
        found = re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[\w.-]*):(\d{1,5})", str(value))
        if not found or int(found[2]) > 65535:
            raise ValueError(f"expected host:port, such as localhost:4317, got {value!r}")
        return cls(value)

    @property
    def host(self) -> str:
        return self.rpartition(":")[0].strip("[]") or "0.0.0.0"

    @property
    def port(self) -> int:
        return int(self.rpartition(":")[2])

    def with_port(self, port: int) -> str:
        return f"{self.rpartition(':')[0] or '0.0.0.0'}:{port}"


class Secret(str):
    """Text that must not appear in a log or an error."""

    @classmethod
    def parse(cls, value: Any) -> Self:
        if not isinstance(value, str | int):
            raise ValueError("expected text")
        # `echo` leaves a line ending on it.
        return cls(str(value).rstrip("\r\n"))

    def __repr__(self) -> str:
        return "'[secret]'"
