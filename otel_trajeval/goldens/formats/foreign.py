"""What the readers of other formats share."""

import difflib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from otel_trajeval.documents import Checker, Document, Place
from otel_trajeval.goldens.golden import Expect
from otel_trajeval.model import Step


class LenientChecker(Checker):
    """Other tools add keys of their own. Only one that looks like a slip for a key that we read is a mistake."""

    def report_unknown(self, place: Place, what: str, name: object, known: Iterable[str]) -> None:
        known = list(known)
        if what != "key" or difflib.get_close_matches(str(name).lower(), known, cutoff=0.9):
            super().report_unknown(place, what, name, known)


def has_any(data: Any, *keys: str) -> bool:
    return isinstance(data, dict) and "steps" not in data and any(key in data for key in keys)


def starts_with_any(data: Any, *keys: str) -> bool:
    return isinstance(data, list) and bool(data) and has_any(data[0], *keys)


def name_from_file(document: Document) -> str:
    """For a case with no id: `refund`, or `refund-3` for the third line or item of the file."""
    stem = Path(document.source).stem.removesuffix(".test")
    numbers = [*filter(None, [document.line]), *(int(part) + 1 for part in document.place)]
    return "-".join([stem, *map(str, numbers)])


def expecting(steps: list[Step]) -> Expect:
    """Every run holds the empty subsequence, so a case with no call means that none is to be made."""
    return Expect(match="subsequence" if any(step.kind == "tool_call" for step in steps) else "exact")
