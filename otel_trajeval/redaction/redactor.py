"""Masks secrets and personal data in what leaves the checks. Equal values get equal placeholders."""

import hmac
import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import Any, Final

from msgspec.structs import replace

from otel_trajeval.model import Step, Trajectory, Verdict
from otel_trajeval.model.content import leaves
from otel_trajeval.policy.patterns import Pattern
from otel_trajeval.redaction.credentials import SECRET_KEY, find_credentials

_EMAIL: Final = re.compile(
    r"(?:(?<=\\[nt])|(?<![\w.+\\-]))(?:[\w.+-]|\\u[0-9a-f]{4}){1,64}+(?:@|%40)[\w-]{1,63}+(?:\.[\w-]{1,63}+){1,8}"
)
_DIGITS_START: Final = r"(?:(?<![\w.#-])|(?<=\\[nt]))"
_CARD: Final = re.compile(
    _DIGITS_START + r"[2-6]\d{3}(?:\d{9,15}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})(?!\w)"
)
_PHONE: Final = re.compile(
    _DIGITS_START + r"(?:\+[1-9](?:[ .()-]{0,2}\d){7,14}|(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}"
    r"|0[1-9]\d{1,3} \d{3,4} ?\d{3,4})(?![\w-])"
)
_LABELLED_PHONE: Final = re.compile(
    r"""(?i:phone|mobile|\btel)(?i:[_ ]?number)?(?:\\?["'])?(?::|=| is) ?(?:\\?["'])?(\d{7,15})\b"""
)
_NUMBER_LIKE: Final = re.compile(r"[\d+(][\d ().+-]{6,}")
_SEVEN_DIGITS: Final = re.compile(r"\d\d{6}")
_SECRET_NAME: Final = re.compile(rf"{SECRET_KEY}$|(?i:^(?:token|authorization|cookie|cvv|cvc|pin))$")
_PHONE_NAME: Final = re.compile(r"(?i)(?:phone|mobile|^tel)(?:_?number)?$")
_PLACEHOLDER: Final = re.compile(r"(<[\w.-]{1,64}:[0-9a-f]{8}>)")
_UUID: Final = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_STEP_TEXTS: Final = ("actor", "name", "args", "output", "error", "idempotency_key", "receipt", "tenant", "approval_id")
_MIN_TRACKED, _MAX_TRACKED = 6, 50


class Redactor:
    def __init__(self, key: str, patterns: Mapping[str, Pattern]) -> None:
        self._key = key.encode()
        self._patterns = patterns
        self._known: dict[str, str] = {}
        self._masked: dict[str, str] = {}  # names and keys recur at every step

    def verdict(self, verdict: Verdict, run: Trajectory) -> None:
        """In place."""
        if verdict.conversation_id and (self._patterns or not _UUID.fullmatch(verdict.conversation_id)):
            verdict.conversation_id = self.text(verdict.conversation_id)
        verdict.tenant = verdict.tenant and self.text(verdict.tenant)
        if verdict.findings:
            self._learn(run)
        for finding in verdict.findings:
            # Names are in the message too, and a model can put anything in a tool's.
            if (message := self.text(finding.message)) != finding.message:
                finding.message, finding.agent, finding.tool = (
                    message,
                    self.value(finding.agent),
                    self.value(finding.tool),
                )
                verdict.structural_flags = self.value(verdict.structural_flags)

    def _learn(self, run: Trajectory) -> None:
        """A password that an argument's name gives away is then masked wherever it recurs in the run."""
        for step in (*run.history, *run.steps):
            for key, value in leaves(step.args) if step.args else ():
                kind = _kind_named(key)
                if kind and value is not None and len(str(value)) >= _MIN_TRACKED and len(self._known) < _MAX_TRACKED:
                    self._known[str(value)] = self._placeholder(kind, str(value))
                    self._masked.clear()

    def run(self, run: Trajectory) -> Trajectory:
        self._learn(run)
        texts = {name: self.value(getattr(run, name)) for name in ("query", "final_answer", "instructions", "state")}
        names = {name: self.value(getattr(run, name)) for name in ("conversation_id", "tenant")}
        return replace(
            run, steps=[*map(self._step, run.steps)], history=[*map(self._step, run.history)], **texts, **names
        )

    def value(self, value: Any, key: str = "") -> Any:
        if value is None:
            return None
        if type(value) is dict:
            return {self.text(name): self.value(item, name) for name, item in value.items()}
        if type(value) is list:
            return [self.value(item, key) for item in value]
        if type(value) not in (str, int) or value == "":
            return value
        text = str(value)
        if kind := _kind_named(key):
            return self._placeholder(kind, text)
        return value if (masked := self.text(text)) == text else masked

    def text(self, text: str) -> str:
        if text not in self._masked:
            self._masked[text] = self._mask(text)
        return self._masked[text]

    def _mask(self, text: str) -> str:
        found = [(start, -end, "secret") for _, start, end in find_credentials(text, eager=True)]
        found += _personal_data(text)
        if not found:
            return self._own(text)
        pieces: list[str] = []
        position = 0
        for start, negative_end, kind in sorted(found):
            if start >= position:
                pieces += (self._own(text[position:start]), self._placeholder(kind, text[start:-negative_end]))
            position = max(position, -negative_end)
        return "".join([*pieces, self._own(text[position:])])

    def _own(self, text: str) -> str:
        """The policy's patterns, and the run's known secrets."""
        for name, pattern in self._patterns.items():
            pieces = _PLACEHOLDER.split(text)
            pieces[::2] = [pattern.replace(piece, partial(self._placeholder, name)) for piece in pieces[::2]]
            text = "".join(pieces)
        for secret, placeholder in self._known.items():
            text = text.replace(secret, placeholder)
        return text

    def _step(self, step: Step) -> Step:
        masked = {name: self.value(value) for name in _STEP_TEXTS if (value := getattr(step, name))}
        return replace(step, schema=None, **masked)

    def _placeholder(self, kind: str, value: str) -> str:
        if kind in ("card", "phone"):
            value = re.sub(r"\D", "", value)[-10 if kind == "phone" else 0 :]
        elif kind == "email":
            value = value.lower().replace("%40", "@")
        return f"<{kind}:{hmac.digest(self._key, value.encode(errors='replace'), 'sha256')[:4].hex()}>"


def without_content(run: Trajectory) -> Trajectory:
    steps = [replace(step, args=None, output=None, error=step.error and "error", schema=None) for step in run.steps]
    return replace(run, steps=steps, history=[], instructions=[], query=None, final_answer=None, state=None)


def _kind_named(key: str) -> str | None:
    return _kind_ending(key[-40:]) if key else None


@lru_cache(4096)
def _kind_ending(key: str) -> str | None:
    return "secret" if _SECRET_NAME.search(key) else "phone" if _PHONE_NAME.search(key) else None


def _personal_data(text: str) -> list[tuple[int, int, str]]:
    """The patterns are slow, so each reads only the stretches that could hold a match."""
    data = []
    if "@" in text or "%40" in text:
        start = 0
        for word in text.replace('"', " ").split(" "):
            if "@" in word or "%40" in word:
                data += [
                    (found.start(), -found.end(), "email") for found in _EMAIL.finditer(text, start, start + len(word))
                ]
            start += len(word) + 1
    has_numbers = False
    for stretch in _NUMBER_LIKE.finditer(text) if len(text) >= 7 else ():
        start, end, has_numbers = stretch.start(), stretch.end() + 1, True
        cards = _CARD.finditer(text, start, end)
        data += [(found.start(), -found.end(), "card") for found in cards if _passes_luhn(found[0])]
        data += [(found.start(), -found.end(), "phone") for found in _PHONE.finditer(text, start, end)]
    if has_numbers and _SEVEN_DIGITS.search(text):
        data += [(found.start(1), -found.end(1), "phone") for found in _LABELLED_PHONE.finditer(text)]
    return data


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
