"""Finds personal data by its shape. The patterns are slow, so each reads only the stretches that could hold a match."""

import re
from functools import cache
from string import ascii_uppercase
from typing import Final

from otel_trajeval.redaction.deadline import Deadline
from otel_trajeval.redaction.scanning import Found

_EMAIL: Final = re.compile(
    r"(?:(?<=\\[nt])|(?<![\w.+\\-]))(?:[\w.+-]|\\u[0-9a-f]{4}){1,64}+(?:@|%40)[\w-]{1,63}+(?:\.[\w-]{1,63}+){0,7}\.[^\W\d][\w-]{0,62}+"
)
_DIGITS_START: Final = r"(?:(?<![\w.#-])|(?<=\\[nt]))"
_CARD: Final = re.compile(
    _DIGITS_START + r"[2-6]\d{3}(?:\d{9,15}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?!\w)"
)
_PHONE: Final = re.compile(
    _DIGITS_START + r"(?:\+[1-9](?:[ .()-]{0,2}\d){7,14}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|0[1-9]\d{1,3} \d{3,4} ?\d{3,4})(?![\w-])"
)
_SSN: Final = re.compile(_DIGITS_START + r"(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}(?![\w-])")
_LETTERS_AS_NUMBERS: Final = {ord(letter): str(int(letter, 36)) for letter in ascii_uppercase}
# From the IBAN registry, release 101.
_COUNTRIES_BY_LENGTH: Final = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS: Final = {code: length for length, codes in _COUNTRIES_BY_LENGTH.items() for code in codes.split()}
_TO_SHAPE: Final = bytes(
    [ord("0" if chr(byte).isdigit() else "a" if chr(byte).isalpha() else chr(byte)) for byte in range(128)] * 2
)
_NUMBER_LIKE: Final = re.compile(rb"0[0 ().+-]{7,}")
_IBAN_LIKE: Final = re.compile(rb"00(?<=aa00)(?<![a0]aa00)[ -]?[a0]{4}[ -]?[a0]{4}|00(?<=\\aaa00)[ -]?[a0]{4}")


def find_personal(text: str, data: bytes, deadline: Deadline) -> list[Found]:
    found = _emails(text, "@", deadline) + _emails(text, "%40", deadline) if "@" in text or "%" in text else []
    shape = data.translate(_TO_SHAPE)
    if b"00" not in shape:
        return found
    for stretch in _NUMBER_LIKE.finditer(shape):
        deadline.step()
        start, end = max(stretch.start() - 1, 0), stretch.end() + 1
        digits = stretch[0].count(b"0")
        if digits >= 13:
            for card in _CARD.finditer(text, start, end):
                deadline.step()
                if _luhn(card[0]):
                    found.append((card.start(), card.end(), "card"))
        if digits >= 8:
            found += [(one.start(), one.end(), "phone") for one in _PHONE.finditer(text, start, end)]
        if b"000-00-0000" in stretch[0]:
            found += [(one.start(), one.end(), "ssn") for one in _SSN.finditer(text, start, end)]
    for stretch in _IBAN_LIKE.finditer(shape):
        deadline.step()
        if end := _end_of_iban(text, stretch.start() - 2):
            found.append((stretch.start() - 2, end, "iban"))
    return found


def _emails(text: str, mark: str, deadline: Deadline) -> list[Found]:
    found: list[Found] = []
    end, at = 0, text.find(mark)
    while at >= 0:
        deadline.step()
        start = max(text.rfind(" ", end, at), end)
        end = text.find(" ", at)
        end = len(text) if end < 0 else end
        start = max(text.rfind('"', start, at), start)
        found += [(one.start(), one.end(), "email") for one in _EMAIL.finditer(text, start, end)]
        at = text.find(mark, end)
    return found


def _end_of_iban(text: str, start: int) -> int:
    """Zero unless it has its country's length and its check digits are right."""
    length = _IBAN_LENGTHS.get(text[start : start + 2].upper(), 0)
    match = _iban_of(length).match(text, start) if length else None
    if not match:
        return 0
    iban = match[0].replace(" ", "").replace("-", "").upper()
    return match.end() if int((iban[4:] + iban[:4]).translate(_LETTERS_AS_NUMBERS)) % 97 == 1 else 0


@cache
def _iban_of(length: int) -> re.Pattern[str]:
    return re.compile(rf"[A-Za-z]{{2}}[0-9]{{2}}(?:[ -]?[A-Za-z0-9]){{{length - 4}}}(?![A-Za-z0-9])")


def _luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
