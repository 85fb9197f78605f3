"""What a run was told: by its user, its instructions, its tools and its retrievals. What a model said is no ground."""

import re
import sys
from bisect import bisect_left
from functools import lru_cache
from string import ascii_letters, digits
from typing import Any, Final

from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import leaves

_ID_KEY: Final = re.compile(
    r"(?i:(?:^|[_-])(?:id|ids|uuid|number|no|code|ref|reference|sku|iban|email))$|[a-z](?:Id|ID)s?$"
)
_INVENTED_KEY: Final = re.compile(r"idempoten|request_?id|nonce|correlation|password|^new_", re.IGNORECASE)
_ID_VALUE: Final = re.compile(r"#?(?=[\w-]*\d{3})[A-Za-z0-9][\w-]{3,99}|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_DATE_OR_MEASURE: Final = re.compile(r"\d{4}(?:-\d\d?){0,2}(?:T[\d-]*)?|\d\d?-\d\d?-\d{4}|\d+[a-zA-Z]{1,3}")
_WORD: Final = re.compile(r"[a-z]+|[0-9]+")  # what `find_word` does not match inside
_SCANS_BEFORE_INDEX: Final = 100
_UNSEEN: Final = frozenset({Gap.MESSAGES, Gap.HISTORY, Gap.RESULTS})


def identifiers(args: dict[str, Any] | None) -> list[tuple[str, str]]:
    """The arguments that name a thing, and so cannot be made up."""
    found = []
    for key, value in leaves(args):
        if type(value) is str or type(value) is int:
            text, (is_invented, names_an_id) = str(value), _kind_of_key(key[-200:])
            if names_an_id:
                is_identifier = 0 < len(text) <= 100 and " " not in text
            else:
                is_identifier = type(value) is str and looks_like_identifier(text)
            if is_identifier and not is_invented:
                found.append((key, text))
    return found


@lru_cache(4096)
def _kind_of_key(key: str) -> tuple[bool, bool]:
    return _INVENTED_KEY.search(key) is not None, _ID_KEY.search(key) is not None


def looks_like_identifier(text: str) -> bool:
    return _ID_VALUE.fullmatch(text) is not None and _DATE_OR_MEASURE.fullmatch(text) is None


def find_word(needle: str, text: str, start: int = 0, end: int = sys.maxsize) -> int:
    """Where it stands as a whole word, or -1: 456 is not in 45678. Both must be in lower case."""
    position = text.find(needle, start, end)
    while position >= 0:
        after = position + len(needle)
        is_after_escape = position > 1 and text[position - 2] == "\\"  # an escaped newline ends in a letter
        joined_before = position > 0 and _joins(text[position - 1], needle[0]) and not is_after_escape
        if not joined_before and not (after < len(text) and _joins(needle[-1], text[after])):
            break
        position = text.find(needle, position + 1, end)
    return position


def _joins(left: str, right: str) -> bool:
    return (left in digits and right in digits) or (left in ascii_letters and right in ascii_letters)


class KnownValues:
    def __init__(self, run: Trajectory) -> None:
        self._scans = 0
        self._places: dict[str, list[int]] = {}
        self._first: dict[str, int] = {}
        # A typed run with no query says nothing of what its user said.
        knows_user = run.query is not None or any(step.kind == "user_message" for step in run.steps)
        self.are_whole = knows_user and _UNSEEN.isdisjoint(run.gaps) and not run.structural_gaps
        pieces = [*run.instructions, run.query or "", *[_told(step) for step in run.history]]
        self._indexes: list[int] = []
        self._starts: list[int] = []
        self.text = "\n".join(pieces).lower()
        pieces, size = [self.text], len(self.text)
        for index, step in enumerate(run.steps):
            if step.kind in ("tool_call", "user_message", "retrieval"):
                self._indexes.append(index)
                self._starts.append(size)
                pieces.append(_told(step).lower())
                size += len(pieces[-1]) + 1
                if step.output is None and step.kind == "retrieval":
                    self.are_whole = False
        self._starts.append(size)
        self.text = "\n".join(pieces)

    def hold(self, value: str, before: int | None = None) -> bool:
        """Whether the run had been told this before that step."""
        needle = value.lower().lstrip("#").strip()
        end = len(self.text) if before is None else self._starts[bisect_left(self._indexes, before)]
        self._scans += 1
        # Scanning for each value is quickest in a small run, and quadratic in a long one.
        if self._scans <= _SCANS_BEFORE_INDEX or not needle:
            return not needle or find_word(needle, self.text, 0, end) >= 0
        if needle not in self._first:
            self._first[needle] = self._look_up(needle)
        return 0 <= self._first[needle] <= end - len(needle)

    def _look_up(self, needle: str) -> int:
        """What `find_word` gives, by trying only where the needle's rarest word stands."""
        if not self._places:
            self._index_words()
        words = [(len(self._places.get(word[0], ())), word[0], word.start()) for word in _WORD.finditer(needle)]
        if not words:
            return find_word(needle, self.text)
        _, rarest, offset = min(words)
        for place in self._places.get(rarest, ()):
            start = place - offset
            if start >= 0 and find_word(needle, self.text, start, start + len(needle)) >= 0:
                return start
        return -1

    def _index_words(self) -> None:
        self._places[""] = []
        for word in _WORD.finditer(self.text):
            start = word.start()
            self._places.setdefault(word[0], []).append(start)
            if start and self.text[start - 1] == "\\":
                self._places.setdefault(word[0][1:], []).append(start + 1)


def _told(step: Step) -> str:
    if step.kind == "user_message":
        return step.output or step.name or ""
    return f"{step.output or ''}\n{step.error or ''}" if step.kind in ("tool_call", "retrieval") else ""
