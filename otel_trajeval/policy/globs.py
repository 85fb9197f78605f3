"""Names in a policy may be globs."""

from collections.abc import Iterable
from fnmatch import fnmatchcase


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def by_specificity(name: str, patterns: Iterable[str]) -> list[str]:
    """The patterns that match, the loosest first and the exact name last."""
    found = [pattern for pattern in patterns if matches(name, (pattern,))]
    return sorted(found, key=lambda pattern: (pattern == name, len(pattern.replace("*", ""))))
