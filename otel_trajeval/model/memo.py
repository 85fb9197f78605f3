"""Remembers what was worked out from a name, since an emitter sends the same names all day."""

from collections.abc import Callable
from typing import Final, Generic, TypeVar, final

T = TypeVar("T")
_MAX_NAMES: Final = 4096
_MAX_LENGTH: Final = 256


@final
class Memo(Generic[T]):
    """A hit costs a fraction of `lru_cache`'s when compiled. It holds no long name, and starts anew when it is full."""

    def __init__(self, work_out: Callable[[str], T]) -> None:
        self._work_out = work_out
        self._known: dict[str, T] = {}

    def of(self, name: str) -> T:
        found = self._known.get(name)
        if found is None:
            found = self._work_out(name)
            if len(name) <= _MAX_LENGTH:
                if len(self._known) >= _MAX_NAMES:
                    self._known.clear()
                self._known[name] = found
        return found
