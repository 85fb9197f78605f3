"""Reads the probes of redaction.

A line is a text, in which ⏎ is a newline. After `= ` it is a call's arguments. `{a32}` stands for 32 random characters
of an alphabet below, `{p}` for a password and `{w}` for one of letters alone, so that the files hold no credential.
"""

import json
import random
import re
import uuid
from pathlib import Path
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits
from typing import Any, NamedTuple

from otel_trajeval.model.content import as_text
from otel_trajeval.redaction.redactor import Redactor

FOLDER = Path(__file__).parents[1] / "redaction"
_ALPHABETS = {
    "a": ascii_letters + digits,
    "b": ascii_letters + digits + "+/",
    "d": "123456789",
    "h": digits + "abcdef",
    "H": digits + "ABCDEF",
    "l": ascii_lowercase,
    "U": ascii_uppercase + "234567",
}
_BLANK = re.compile(r"\{([abdhHlU])(\d+)\}|\{(p|w|uuid|ssn[ -]?|iban[ _]?:\w\w:[A-Z]*\d+|)\}")
_SECRET = re.compile("«(.*?)»", re.DOTALL)
_TELLING = 6  # so many characters of a secret in a row are a leak


class Probe(NamedTuple):
    kind: str
    line: str
    value: Any
    secrets: list[str]

    def is_handled_by(self, redact):
        redacted = redact(self.value)
        if not self.secrets:
            return redacted == self.value
        left = re.sub(r"<\w+:[0-9a-f]{8}>", "", as_text(redacted))
        starts = ((one, start) for one in self.secrets for start in range(max(len(one) - _TELLING, 0) + 1))
        return not any(one[start : start + _TELLING] in left for one, start in starts)


def redact(value):
    return Redactor("key", {}).value(value)


def probes(name, seed=0):
    kind = ""
    for line in (FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith(("# ", "## ")):
            kind = line.lstrip("# ")
            continue
        marked = filled(line, seed).replace("⏎", "\n")
        text = _SECRET.sub(r"\1", marked)
        yield Probe(kind, line, json.loads(text[2:]) if line.startswith("= ") else text, _SECRET.findall(marked))


def filled(line, seed=0):
    chance = random.Random(f"{seed} {line}")

    def some(alphabet, count):
        return "".join(chance.choices(_ALPHABETS[alphabet], k=int(count)))

    def fill(found):
        match found[3]:
            case None:
                return some(found[1], found[2])
            case "":
                return ""
            case "p":
                return some("l", 5).title() + some("d", 2) + chance.choice("!-_*") + some("l", 4)
            case "w":
                return some("l", 10)
            case "uuid":
                return str(uuid.UUID(int=chance.getrandbits(128), version=4))
            case ssn if ssn.startswith("ssn"):
                return ssn[3:].join(["4" + some("d", 2), some("d", 2), some("d", 4)])
        style, country, account = found[3].split(":")
        bank = account.rstrip(digits)
        return _iban(country, bank + some("d", account[len(bank) :]), style[4:])

    return _BLANK.sub(fill, line)


def _iban(country, account, style):
    """A space asks for groups of four, and an underscore for lower case."""
    check = 98 - int("".join(str(int(each, 36)) for each in f"{account}{country}00")) % 97
    iban = f"{country}{check:02}{account}"
    return " ".join(re.findall(".{1,4}", iban)) if style == " " else iban.lower() if style else iban
