"""Finds a value where it stands as a whole word."""

import re
import sys
from array import array
from bisect import bisect_left
from string import ascii_letters, digits
from typing import Final

_WORD: Final = re.compile(r"[a-z]+|[0-9]+")  # what `find_word` does not match inside
_SCANS_BEFORE_INDEX: Final = 100
_CHARACTERS_PER_BUCKET: Final = 64
_CHARACTERS_PER_TRY: Final = 500  # a scan covers so many in the time that it takes to try one place


def find_word(needle: str, text: str, start: int = 0, end: int = sys.maxsize) -> int:
    """Where it stands as a whole word, or -1: 456 is not in 45678. Both must be in lower case."""
    position = text.find(needle, start, end)
    while position >= 0 and not _stands_alone(needle, text, position):
        position = text.find(needle, position + 1, end)
    return position


def _stands_alone(needle: str, text: str, position: int) -> bool:
    after = position + len(needle)
    is_after_escape = position > 1 and text[position - 2] == "\\"  # an escaped newline ends in a letter
    joined_before = position > 0 and _joins(text[position - 1], needle[0]) and not is_after_escape
    return not joined_before and not (after < len(text) and _joins(needle[-1], text[after]))


def _joins(left: str, right: str) -> bool:
    return (left in digits and right in digits) or (left in ascii_letters and right in ascii_letters)


class SearchedText:
    """Gives what `find_word` gives. Scanning is quickest for a few values, so it makes an index only after many."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._scans = 0
        self._first: dict[str, int] = {}
        # The places of words, by their hashes. A dictionary of the words would take many times the text's memory.
        self._buckets: list[array[int]] = []

    def holds(self, needle: str) -> bool:
        return self.first(needle) >= 0

    def first(self, needle: str) -> int:
        if needle not in self._first:
            self._first[needle] = self.find(needle)
        return self._first[needle]

    def find(self, needle: str, start: int = 0) -> int:
        if not self._buckets:
            position, text = self.text.find(needle, start), self.text
            self._scans += 1
            misses = 0
            while position >= 0 and not _stands_alone(needle, text, position):
                position, misses = text.find(needle, position + 1), misses + 1
            self._scans += misses * _CHARACTERS_PER_TRY // (len(text) + 1)
            if self._scans > _SCANS_BEFORE_INDEX:
                self._make_index()
            return position
        rarest, offset = None, 0
        for word in _WORD.finditer(needle):
            places = self._places(word[0])
            if rarest is None or len(places) < len(rarest):
                rarest, offset = places, word.start()
        if rarest is None:
            return find_word(needle, self.text, start)
        for nth in range(bisect_left(rarest, start + offset), len(rarest)):
            position = rarest[nth] - offset
            if self.text.startswith(needle, position) and _stands_alone(needle, self.text, position):
                return position
        return -1

    def _places(self, word: str) -> "array[int]":
        return self._buckets[hash(word) % len(self._buckets)]

    def _make_index(self) -> None:
        text = self.text
        self._buckets = [array("I") for _ in range(min(len(text) // _CHARACTERS_PER_BUCKET + 1, 1 << 17))]
        for word in _WORD.finditer(text):
            start = word.start()
            self._places(word[0]).append(start)
            if start and text[start - 1] == "\\":
                self._places(word[0][1:]).append(start + 1)
