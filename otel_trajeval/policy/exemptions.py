"""Exemptions: which findings a policy hides, in which runs, and until when."""

import re
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple, Self
from unicodedata import normalize

from msgspec import Struct, field

from otel_trajeval.model import Trajectory
from otel_trajeval.policy.globs import matches

_PLACEHOLDER = re.compile(r"<[\w.-]+:[0-9a-f]{8}>")


class Until(date):
    """A day in UTC, which is covered to its end, or a time. As a date it is the day in UTC."""

    text: str
    ends: float  # Unix seconds

    @classmethod
    def parse(cls, value: Any) -> Self:
        text = str(value).strip()
        try:
            is_day = re.fullmatch(r"\d{4}-\d\d-\d\d", text) is not None
            at = datetime.combine(date.fromisoformat(text), time(), UTC) if is_day else datetime.fromisoformat(text)
            day = at.astimezone(UTC) if at.tzinfo else at
        except (ValueError, OverflowError):
            raise ValueError(f"expected a day or a time, as in 2027-03-01 or 2027-03-01T06:00Z, got {text!r}") from None
        if at.tzinfo is None:
            raise ValueError(f"{text!r} has no time zone; write it as in 2027-03-01T06:00Z or 2027-03-01T08:00+02:00")
        until = cls(day.year, day.month, day.day)
        until.text, until.ends = text, at.timestamp() + timedelta(days=is_day).total_seconds()
        return until

    def __reduce__(self) -> tuple[Any, ...]:
        return Until.parse, (self.text,)


class Names(tuple[str, ...]):
    """One glob or several. It is empty only when its key is left out."""

    @classmethod
    def parse(cls, value: Any) -> Self:
        """A value that went missing, as in a template, must not widen the exemption to every run."""
        names = value if isinstance(value, list) else [value]
        for name in names or [None]:
            if name is None or name == "":
                raise ValueError("it is empty; leave the key out to cover every run")
            if type(name) is float:
                raise ValueError("put it in quotes; as a number, 1.10 would be read as 1.1")
            if type(name) not in (str, int):
                raise ValueError("expected a name, or a list of names")
            if _PLACEHOLDER.search(str(name)):
                raise ValueError("this is a placeholder from redaction; write the value that the run recorded")
        return cls(str(name).strip() for name in names)


class Scope(NamedTuple):
    """What is known of the run that a finding is about."""

    tenant: str | None = None
    service_version: str | None = None
    conversation_id: str | None = None
    trace_id: str | None = None

    @classmethod
    def of(cls, run: Trajectory) -> "Scope":
        return cls(run.tenant, run.service_version, run.conversation_id, run.trace_id or None)


class Exemption(Struct, frozen=True):
    check: str
    until: Until
    reason: str = ""
    agent: str | None = None
    tool: str | None = None
    tenant: Names = field(default_factory=Names)
    service_version: Names = field(default_factory=Names)
    conversation_id: Names = field(default_factory=Names)
    trace_id: Names = field(default_factory=Names)

    def covers_run(self, check: str, scope: Scope, now: float, *, if_unknown: bool = False) -> bool:
        """`if_unknown` is the answer for a key that the exemption names and the run does not show."""
        return (
            now < self.until.ends
            and matches(check, [self.check])
            and _fits(scope.tenant, self.tenant, if_unknown)
            and _fits(scope.service_version, self.service_version, if_unknown)
            and _fits(scope.conversation_id, self.conversation_id, if_unknown)
            and _fits(scope.trace_id and scope.trace_id.lower(), tuple(map(str.lower, self.trace_id)), if_unknown)
        )

    def covers_call(self, agent: str | None, tool: str | None, *, if_unknown: bool = False) -> bool:
        pairs = ((agent, self.agent), (tool, self.tool))
        return all(pattern is None or _fits(name, (pattern,), if_unknown) for name, pattern in pairs)


def _fits(name: str | None, patterns: tuple[str, ...], if_unknown: bool) -> bool:
    if not patterns or name is None:
        return not patterns or if_unknown
    # An accent may be a character of its own, and nobody can see which was typed.
    return matches(normalize("NFC", name), (normalize("NFC", pattern) for pattern in patterns))
