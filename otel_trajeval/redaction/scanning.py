"""Views of a text in which the few places worth a slow pattern are quick to find. Positions are the same in each."""

from string import ascii_letters, digits
from typing import Final

Found = tuple[int, int, str]  # start, end and kind

_WORD_BYTES: Final = f"{ascii_letters}{digits}_-.".encode()
_TO_WORDS: Final = bytes([ord("w" if byte in _WORD_BYTES else " ") for byte in range(256)])


def narrow(text: str) -> bytes:
    """One byte for each character, which is `?` outside ASCII."""
    return text.encode("ascii", "replace")


def word_mask(data: bytes) -> bytes:
    """`w` for each character of a name or a token, and a space for any other."""
    return data.translate(_TO_WORDS)
