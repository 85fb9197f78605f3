"""Which runs a query is about."""

from collections.abc import Iterable
from datetime import UTC, datetime

from msgspec import Struct

from otel_trajeval.history.schema import key_of

_EQUAL = ("service", "service_version", "environment", "tenant", "status", "conversation_id", "sampled", "kept")


class Filter(Struct, frozen=True, kw_only=True):
    """None selects everything, but only `trace_id` finds an open run. A value is always a parameter, never SQL."""

    since: float | None = None  # Unix seconds, inclusive
    until: float | None = None  # exclusive
    service: str | None = None
    service_version: str | None = None
    environment: str | None = None
    tenant: str | None = None
    status: str | None = None
    check: str | None = None  # it has a finding of this check; an `unknown` one counts only with `inconclusive`
    tool: str | None = None  # it called this tool
    conversation_id: str | None = None
    trace_id: str | None = None
    sampled: bool | None = None
    kept: bool | None = None

    def condition(self) -> tuple[str, dict[str, object]]:
        """SQL over current rows, and the variables that it reads: a view can take no other parameter."""
        checks = "checks || undecided" if self.status == "inconclusive" else "checks"
        parts: list[tuple[str, str, object]] = [
            *((f"{name} = getvariable('{name}')", name, getattr(self, name)) for name in _EQUAL),
            ("time >= getvariable('since')", "since", timestamp(self.since)),
            ("time < getvariable('until')", "until", timestamp(self.until)),
            (f"list_contains({checks}, getvariable('check'))", "check", self.check),
            ("list_contains(tools, getvariable('tool'))", "tool", self.tool),
            ("key = getvariable('key')", "key", None if self.trace_id is None else key_of(self.trace_id)),
        ]
        parts = [part for part in parts if part[2] is not None]
        closed = "is_open IS NULL" if self.trace_id is None else "true"
        return " AND ".join([closed, *(sql for sql, _, _ in parts)]), {name: value for _, name, value in parts}


def among(keys: Iterable[int]) -> str:
    """SQL for a few runs. `IN` would become a join, which decodes the other columns of every row first."""
    return f"list_contains([{', '.join(f'{key:d}' for key in keys)}]::BIGINT[], key)"


def timestamp(seconds: float | None) -> datetime | None:
    """As the tables hold a time: in UTC, with no zone."""
    return None if seconds is None else datetime.fromtimestamp(min(max(seconds, 0), 1 << 37), UTC).replace(tzinfo=None)


def seconds(moment: datetime) -> float:
    """Of a time that a query returned."""
    return moment.replace(tzinfo=UTC).timestamp()


def full_trace_id(text: str) -> str:
    """Tempo and Jaeger show ids without their leading zeros."""
    return text.strip().lower().zfill(32)
