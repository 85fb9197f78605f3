"""Names in a policy may be globs."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(_fits(name, pattern) for pattern in patterns)


def _fits(name: str, pattern: str) -> bool:
    is_glob = "*" in pattern or "?" in pattern or "[" in pattern
    return name == pattern or (is_glob and (pattern == "*" or fnmatchcase(name, pattern)))


def by_specificity(name: str, patterns: Iterable[str]) -> list[str]:
    """The patterns that match, the loosest first and the exact name last."""
    found = [pattern for pattern in patterns if _fits(name, pattern)]
    if len(found) < 2:
        return found
    return sorted(found, key=lambda pattern: (pattern == name, len(pattern.replace("*", ""))))
