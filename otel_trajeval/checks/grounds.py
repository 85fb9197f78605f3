"""What a run was told: by its user, its instructions and its tools. What a model said is no ground for anything."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from otel_trajeval.model import Gap, Step, Trajectory

_ID_KEY = re.compile(r"(?i:(?:^|[_-])(?:id|ids|uuid|number|no|code|ref|reference|sku|iban|email))$|[a-z](?:Id|ID)s?$")
_INVENTED_KEY = re.compile(r"idempoten|request_?id|nonce|correlation|password|^new_", re.IGNORECASE)
_ID_VALUE = re.compile(r"#?(?=[\w-]*\d{3})[A-Za-z0-9][\w-]{3,99}|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_DATE_OR_MEASURE = re.compile(r"\d{4}(?:-\d\d?){0,2}(?:T[\d-]*)?|\d\d?-\d\d?-\d{4}|\d+[a-zA-Z]{1,3}")
_TOKEN = re.compile(r"[\w-]+")
_SCANS_BEFORE_INDEX = 100
_UNSEEN = frozenset({Gap.MESSAGES, Gap.HISTORY, Gap.RESULTS})


def leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each scalar, with the nearest key above it."""
    if type(value) is dict:
        for name, item in value.items():
            yield from leaves(item, name)
    elif type(value) is list:
        for item in value:
            yield from leaves(item, key)
    else:
        yield key, value


def identifiers(args: dict[str, Any] | None) -> Iterator[tuple[str, str]]:
    """The arguments that name a thing, and so cannot be made up."""
    for key, value in leaves(args):
        if type(value) in (str, int) and not _INVENTED_KEY.search(key):
            text = str(value)
            if _ID_KEY.search(key):
                if 0 < len(text) <= 100 and " " not in text:
                    yield key, text
            elif type(value) is str and looks_like_identifier(text):
                yield key, text


def looks_like_identifier(text: str) -> bool:
    return _ID_VALUE.fullmatch(text) is not None and _DATE_OR_MEASURE.fullmatch(text) is None


def occurrences(needle: str, text: str, end: int | None = None) -> Iterator[int]:
    """Where it stands as a whole word: 456 is not in 45678. Both must be in lower case."""
    position = text.find(needle, 0, end)
    while position >= 0:
        before, after = text[max(position - 2, 0) : position], text[position + len(needle) : position + len(needle) + 1]
        joined_before = _joins(before[-1:], needle[0]) and before[:1] != "\\"  # an escaped newline ends in a letter
        if not joined_before and not _joins(needle[-1], after):
            yield position
        position = text.find(needle, position + 1, end)


def _joins(left: str, right: str) -> bool:
    pair = left + right
    return len(pair) == 2 and pair.isascii() and (pair.isdigit() or pair.isalpha())


class Grounds:
    def __init__(self, run: Trajectory) -> None:
        self._scans = 0
        # A typed run with no query says nothing of what its user said.
        knows_user = run.query is not None or any(step.kind == "user_message" for step in run.steps)
        self.are_whole = knows_user and _UNSEEN.isdisjoint(run.gaps) and not run.structural_gaps
        pieces = [*run.instructions, run.query or "", *map(_told, run.history)]
        self._indexes: list[int] = []
        self._starts: list[int] = []
        self.text = "\n".join(pieces).lower()
        pieces, size = [self.text], len(self.text)
        for index, step in enumerate(run.steps):
            if step.kind in ("tool_call", "user_message"):
                self._indexes.append(index)
                self._starts.append(size)
                pieces.append(_told(step).lower())
                size += len(pieces[-1]) + 1
        self._starts.append(size)
        self.text = "\n".join(pieces)

    def hold(self, value: str, before: int | None = None) -> bool:
        """Whether the run had been told this before that step."""
        needle = value.lower().lstrip("#").strip()
        end = len(self.text) if before is None else self._starts[bisect_left(self._indexes, before)]
        self._scans += 1
        if self._scans > _SCANS_BEFORE_INDEX and _TOKEN.fullmatch(needle) and self._first_seen.get(needle, end) < end:
            return True
        return not needle or next(occurrences(needle, self.text, end), None) is not None

    @cached_property
    def _first_seen(self) -> dict[str, int]:
        """Scanning for each value is quickest in a small run, and quadratic in a long one."""
        first: dict[str, int] = {}
        for token in _TOKEN.finditer(self.text):
            first.setdefault(token[0], token.start())
        return first


def _told(step: Step) -> str:
    if step.kind == "user_message":
        return step.output or step.name or ""
    return f"{step.output or ''}\n{step.error or ''}" if step.kind == "tool_call" else ""
