"""Pairs calls with results: by id where both have one, and otherwise by name. A result with no name fits any call."""

from collections import deque
from collections.abc import Iterable
from typing import Final, Generic, TypeVar

from otel_trajeval.dialects.messages import Result

T = TypeVar("T")
_Key = tuple[str, str | None]
_EVERY_NAME: Final = "\0"


class Unpaired(Generic[T]):
    """Calls that wait for results, or results that wait for calls. The first that fits is taken."""

    def __init__(self, *, holds_results: bool = False) -> None:
        self._holds_results = holds_results
        self._added: list[tuple[str | None, str | None, T]] = []
        self._taken: set[int] = set()
        self._first = 0  # all before it are taken
        self._indexed = 0
        self._places: dict[_Key, deque[int]] = {}

    def add(self, call_id: str | None, name: str | None, item: T) -> None:
        self._added.append((call_id, name, item))

    def is_empty(self) -> bool:
        return len(self._taken) == len(self._added)

    def left(self) -> list[T]:
        return [each[2] for place, each in enumerate(self._added) if place not in self._taken]

    def take(self, call_id: str | None, name: str | None) -> T | None:
        if self.is_empty():
            return None
        while self._first in self._taken:
            self._first += 1
        # Results mostly come in the order of their calls, and then no index is made.
        place = self._first if self._fits(self._first, call_id, name) else self._look_up(call_id, name)
        if place < 0:
            return None
        self._taken.add(place)
        return self._added[place][2]

    def _fits(self, place: int, call_id: str | None, name: str | None) -> bool:
        own_id, own_name, _ = self._added[place]
        if own_id and call_id:
            return own_id == call_id
        return own_name == name or (own_name if self._holds_results else name) is None

    def _look_up(self, call_id: str | None, name: str | None) -> int:
        self._index()
        group = "without id" if call_id else "all"
        names = [name, None] if self._holds_results else [_EVERY_NAME if name is None else name]
        keys: list[_Key] = [(group, each) for each in names]
        firsts: list[int] = []
        for key in [("id", call_id), *keys]:
            places = self._places.get(key)
            while places and places[0] in self._taken:
                places.popleft()
            if places:
                firsts.append(places[0])
        return min(firsts, default=-1)

    def _index(self) -> None:
        for place in range(max(self._indexed, self._first), len(self._added)):
            call_id, name, _ = self._added[place]
            keys: list[_Key] = [("id", call_id)] if call_id else [("without id", name), ("without id", _EVERY_NAME)]
            for key in [*keys, ("all", name), ("all", _EVERY_NAME)]:
                self._places.setdefault(key, deque()).append(place)
        self._indexed = len(self._added)


def unpaired_results(results: Iterable[Result | None]) -> Unpaired[Result]:
    unpaired: Unpaired[Result] = Unpaired(holds_results=True)
    for result in results:
        if result is not None:
            unpaired.add(result.id, result.name, result)
    return unpaired
