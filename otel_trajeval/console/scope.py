"""The period, service, version and tenant that a view is about."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime

from msgspec import Struct

from otel_trajeval.console.problem import bad_link
from otel_trajeval.documents import Duration
from otel_trajeval.history import Filter

Query = Mapping[str, str]

LOOK_BACK = 24 * 3600  # how far before a period its earlier versions are looked for

_DEFAULT_PERIOD = "24h"
_MILLISECONDS = 10**11  # a number above this is not a time in seconds
_END_OF_TIME = 1 << 35


class Scope(Struct, frozen=True):
    since: float
    until: float
    is_open: bool  # it runs to now, and so takes the runs of an agent whose clock is ahead
    service: str | None
    version: str | None
    tenant: str | None

    @classmethod
    def of(cls, query: Query) -> "Scope":
        until = _moment(query["until"]) if "until" in query else time.time()
        since = _moment(query["since"]) if "since" in query else max(until - _length(query), 0)
        if since >= until:
            raise bad_link("Its period ends before it starts")
        return cls(since, until, "until" not in query, query.get("service"), query.get("version"), query.get("tenant"))

    @property
    def filter(self) -> Filter:
        return Filter(
            since=self.since,
            until=None if self.is_open else self.until,
            service=self.service,
            service_version=self.version,
            tenant=self.tenant,
        )

    def has(self, when: float, service: str | None, version: str | None, tenant: str | None) -> bool:
        names = (self.service, service), (self.version, version), (self.tenant, tenant)
        is_within = self.since <= when and (self.is_open or when < self.until)
        return is_within and all(wanted in (None, name) for wanted, name in names)


def _length(query: Query) -> float:
    try:
        return Duration.parse(query.get("period", _DEFAULT_PERIOD))
    except ValueError:
        raise bad_link(f"A period is a length such as 6h or 7d, not {query['period']!r}") from None


def _moment(text: str) -> float:
    """Grafana gives milliseconds, and Prometheus seconds."""
    try:
        try:
            seconds = float(text) / (1000 if float(text) > _MILLISECONDS else 1)
        except ValueError:
            moment = datetime.fromisoformat(text)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        if 0 <= seconds < _END_OF_TIME:
            return seconds
    except ValueError:
        pass
    raise bad_link(f"A time is written as 2026-03-01T09:00Z, or as Unix time, not {text!r}")
