"""What ties a trace to the others of its run.

A key names a place where another trace may go on: a link's trace id and span id, or 16 bytes for a model's request.
"""

from typing import Final

from msgspec import Struct

LINK_SIZE: Final = 24
ANY_TIME: Final = 1 << 64
_MESSAGES_ONLY: Final = -1


class Ties(Struct):
    """Of one trace, or of several that are joined. It holds no content."""

    start: int = 0
    span_ids: set[bytes] = set()
    is_whole: bool = True  # so the place of each span is known

    # Towards its caller.
    needs: bytes | None = None  # a key, which is empty when nothing can identify the caller
    is_part: bool = False  # it is incomplete without its caller; other links may mean anything
    query: int | None = None  # a hash of what the user said last
    is_attempt: bool = False  # its model call failed, so another may answer the same request

    # Towards its parts.
    offers: dict[bytes, int] = {}  # a message that links to a key is a part, and so is other work that starts by then
    relays: set[bytes] = set()  # messages sent outside any agent's work, which pass on that of its own caller
    requests: dict[bytes, int | None] = {}  # each key with its `query`
    attempted: set[bytes] = set()  # the requests that a model call in it continues
    answered: set[bytes] = set()  # and those where that call succeeded
    has_work: bool = False

    def absorb(self, part: "Ties") -> None:
        self.span_ids |= part.span_ids
        self.offers |= part.offers | dict.fromkeys(part.relays, _MESSAGES_ONLY)
        self.requests |= part.requests
        self.attempted |= part.attempted
        self.answered |= part.answered
        self.is_whole &= part.is_whole
        self.has_work |= part.has_work
        if part.needs is not None and part.needs in self.requests:
            self.note_answer(part.needs, part.is_attempt)

    def end_cycle(self) -> None:
        """Each trace of a cycle is a part, and none has a caller outside it."""
        self.needs, self.is_part = b"", True
        self.offers |= dict.fromkeys(self.relays, _MESSAGES_ONLY)

    def note_answer(self, key: bytes, is_attempt: bool) -> None:
        self.attempted.add(key)
        if not is_attempt:
            self.answered.add(key)

    @property
    def has_open_request(self) -> bool:
        return not self.attempted.issuperset(self.requests)
