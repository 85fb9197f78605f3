"""A golden holds `<email>` where its run had an address. A value is of that kind if it is redacted the same way."""

import re
from functools import cached_property
from typing import Any

from otel_trajeval.model import Gap, Trajectory
from otel_trajeval.model.content import as_text
from otel_trajeval.redaction.redactor import Redactor

ANY_VALUE = "<redacted>"
HASHED = re.compile(r"<([\w.-]{1,64}):[0-9a-f]{8}>")
_KIND = re.compile(r"<[\w.-]{1,64}(?::[0-9a-f]{8})?>")
REFERENCE = re.compile(
    r"<(?P<kind>[\w.-]{1,64})(?: (?P<number>[1-9]\d{0,5}))? from (?P<source>request|history|instructions|step \d{1,6})>"
)
_MAX_SHOWN = 60


def unless_redacted(name: str | None) -> str | None:
    """A name that was redacted becomes null, which matches any."""
    return None if name is None or HASHED.search(name) else name


def kinds_only(value: Any) -> Any:
    """Drops the hashes from a redacted value's placeholders."""
    if type(value) is dict:
        # Redacted keys cannot be told apart.
        return ANY_VALUE if any(map(HASHED.search, value)) else {key: kinds_only(item) for key, item in value.items()}
    if type(value) is list:
        return [kinds_only(item) for item in value]
    return HASHED.sub(r"<\1>", value) if type(value) is str else value


class Masks:
    def __init__(self, run: Trajectory, redactor: Redactor, *, shares_content: bool) -> None:
        self._run, self._fresh, self._shares_content = run, redactor, shares_content

    def same_kind(self, key: str, expected: Any, seen: Any) -> bool:
        if type(expected) is not str or not _KIND.search(expected):
            return False
        # The golden may have been recorded when redaction masked less.
        forms = expected, self._redactor.value(expected, key)
        return kinds_only(self._redactor.value(seen, key)) in map(kinds_only, forms)

    def shown(self, key: str, value: Any) -> str | None:
        """Fit for a finding's message, or None."""
        if not self._shares_content or len(as_text(value)) > _MAX_SHOWN or Gap.WITHHELD in self.redacted_run.gaps:
            return None
        masked = self._redactor.value(value, key)
        return repr(masked) if type(masked) is str else as_text(masked)

    def redacted(self, key: str, value: Any) -> Any:
        return self._redactor.value(value, key)

    @cached_property
    def redacted_run(self) -> Trajectory:
        return self._fresh.run(self._run)

    @property
    def _redactor(self) -> Redactor:
        _ = self.redacted_run  # teaches it the secrets that this run's argument names give away
        self._fresh.deadline.resume()
        return self._fresh
