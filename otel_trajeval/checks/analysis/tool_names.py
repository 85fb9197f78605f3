"""What a tool's name suggests that it does. This is a guess, so it is never the evidence for a failure."""

import re
from functools import lru_cache
from typing import Final, Literal

Kind = Literal["search", "read", "wait", "write", "other"]

_WORD: Final = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_VERBS: Final[dict[Kind, str]] = {
    "search": "search find lookup look grep",
    "read": "get list read fetch view show describe extract retrieve calculate count think",
    "wait": "wait sleep pause",
    "write": "add append apply approve assign book cancel charge close create delete deploy edit exchange grant insert"
    " invite issue make merge modify move pay place post publish put refund remove reschedule reserve reset return"
    " revoke save schedule send set share submit update upload write",
    "other": "query check",  # either may change something: a query in SQL, a check box
}
_KINDS: Final[dict[str, Kind]] = {verb: kind for kind, verbs in _VERBS.items() for verb in verbs.split()}


def words_of(tool: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(tool)]


def verb_of(tool: str) -> str | None:
    last = tool.rpartition(" ")[2]  # a span's name may put other words before the tool's
    words = words_of(last if "_" in last else tool)
    if words[-1:] in (["search"], ["lookup"]):  # book_search books nothing
        return words[-1]
    return next((word for word in words if word in _KINDS), None)


@lru_cache(4096)
def kind_of(tool: str) -> Kind:
    kind = _KINDS.get(verb_of(tool) or "", "other")
    does_more = "and" in words_of(tool) or "or" in words_of(tool)  # find_and_replace
    return "other" if does_more and kind != "write" else kind
