from collections.abc import Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class Index(Generic[T]):
    """Items under any number of keys, in the order in which they were added."""

    def __init__(self) -> None:
        self._items: dict[bytes, dict[T, None]] = {}
        self._keys: dict[T, set[bytes]] = {}

    def __contains__(self, key: bytes) -> bool:
        return key in self._items

    def find(self, keys: Iterable[bytes]) -> list[T]:
        return [item for key in keys for item in self._items.get(key, ())]

    def add(self, item: T, keys: Iterable[bytes]) -> None:
        for key in keys:
            self._items.setdefault(key, {})[item] = None
            self._keys.setdefault(item, set()).add(key)

    def remove(self, item: T) -> set[bytes]:
        """Returns the keys that it was under."""
        keys = self._keys.pop(item, set())
        for key in keys:
            del self._items[key][item]
            if not self._items[key]:
                del self._items[key]
        return keys
