"""What a run was told: by its user, its instructions, its tools and its retrievals. What a model said is no ground."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, Final

from otel_trajeval.checks.analysis.word_search import SearchedText
from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.model.content import leaves
from otel_trajeval.model.memo import Memo
from otel_trajeval.model.trajectory import DETAIL_GAPS

_ID_KEY: Final = re.compile(
    r"(?i:(?:^|[_-])(?:id|ids|uuid|number|no|code|ref|reference|sku|iban|email))$|[a-z](?:Id|ID)s?$"
)
_INVENTED_KEY: Final = re.compile(r"idempoten|request_?id|nonce|correlation|password|^new_", re.IGNORECASE)
_ID_VALUE: Final = re.compile(r"#?(?=[\w-]*\d{3})[A-Za-z0-9][\w-]{3,99}|[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_DATE_OR_MEASURE: Final = re.compile(r"\d{4}(?:-\d\d?){0,2}(?:T[\d-]*)?|\d\d?-\d\d?-\d{4}|\d+[a-zA-Z]{1,3}")
_PART: Final = 1 << 20
_UNSEEN: Final = frozenset({Gap.MESSAGES, Gap.HISTORY, Gap.RESULTS})


def identifiers(args: dict[str, Any] | None) -> list[tuple[str, str]]:
    """The arguments that name a thing, and so cannot be made up."""
    found = []
    for key, value in leaves(args):
        if type(value) is str or type(value) is int:
            text, (is_invented, names_an_id) = str(value), _KINDS_OF_KEYS.of(key[-200:])
            if names_an_id:
                is_identifier = 0 < len(text) <= 100 and " " not in text
            else:
                is_identifier = type(value) is str and looks_like_identifier(text)
            if is_identifier and not is_invented:
                found.append((key, text))
    return found


def _kind_of_key(key: str) -> tuple[bool, bool]:
    return _INVENTED_KEY.search(key) is not None, _ID_KEY.search(key) is not None


_KINDS_OF_KEYS: Final = Memo(_kind_of_key)


def looks_like_identifier(text: str) -> bool:
    return _ID_VALUE.fullmatch(text) is not None and _DATE_OR_MEASURE.fullmatch(text) is None


class KnownValues:
    def __init__(self, run: Trajectory) -> None:
        # A typed run with no query says nothing of what its user said.
        knows_user = run.query is not None or any(step.kind == "user_message" for step in run.steps)
        self.are_whole = knows_user and all(gap in DETAIL_GAPS and gap not in _UNSEEN for gap in run.gaps)
        self._run = run
        self._indexes: list[int] = []
        self._starts: list[int] = []
        pieces = [_narrow(text) for text in self._opening()]
        size = sum([len(piece) + 1 for piece in pieces]) - 1
        for index, step in enumerate(run.steps):
            if step.kind in ("tool_call", "user_message", "retrieval"):
                self._indexes.append(index)
                self._starts.append(size)
                pieces.append(_narrow(_told(step)))
                size += len(pieces[-1]) + 1
                if step.output is None and step.kind == "retrieval":
                    self.are_whole = False
        self._starts.append(size)
        self._searched = SearchedText("\n".join(pieces))

    def hold(self, value: str, before: int | None = None) -> bool:
        """Whether the run had been told this before that step."""
        needle = _narrow(value.lstrip("#").strip())
        end = self._starts[-1 if before is None else bisect_left(self._indexes, before)]
        return not needle or 0 <= self._searched.first(needle) <= end - len(needle)

    @property
    def text(self) -> str:
        """All of it, in lower case. Custom checks may read this."""
        return "\n".join([text for text in self.texts() if text]).lower()

    def texts(self) -> Iterator[str]:
        yield from self._opening()
        for step in self._run.steps:
            yield _told(step)

    def _opening(self) -> list[str]:
        run = self._run
        return [*run.instructions, run.query or "", *[_told(step) for step in run.history]]


def _narrow(text: str) -> str:
    """In lower case, with a character for each byte of UTF-8. One emoji would make the whole four times as large."""
    if text.isascii():
        return text.lower()
    parts = [text[start : start + _PART].lower().encode(errors="replace") for start in range(0, len(text), _PART)]
    return b"".join(parts).decode("latin-1")


def _told(step: Step) -> str:
    if step.kind == "user_message":
        return step.output or step.name or ""
    if step.kind not in ("tool_call", "retrieval"):
        return ""
    return f"{step.output or ''}\n{step.error}" if step.error else step.output or ""
