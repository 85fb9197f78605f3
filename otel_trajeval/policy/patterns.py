"""A policy's own regular expressions, which RE2 runs in linear time."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import re2


def compile_pattern(source: str) -> "re2._Regexp[str]":
    """Raises `ValueError`."""
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(source, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(f"not a valid RE2 pattern: {cause}") from None


class Pattern:
    def __init__(self, source: str) -> None:
        """Raises `ValueError`."""
        self.source, self._compiled = source, compile_pattern(source)
        if self._compiled.fullmatch(""):
            raise ValueError("the pattern matches empty text")

    @classmethod
    def parse(cls, value: Any) -> Self:
        if not isinstance(value, str):
            raise ValueError("expected a regular expression, as text")
        return cls(value)

    def is_in(self, text: str) -> bool:
        return self._compiled.search(text.encode(errors="replace")) is not None

    def is_all_of(self, text: str) -> bool:
        return self._compiled.fullmatch(text.encode(errors="replace")) is not None

    def replace(self, text: str, replacement: Callable[[str], str]) -> str:
        return self._compiled.sub(lambda found: replacement(found[0] or ""), text)
