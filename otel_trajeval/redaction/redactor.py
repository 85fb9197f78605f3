"""Masks secrets and personal data in what leaves the checks. Equal values get equal placeholders."""

import hmac
import re
from collections.abc import Mapping
from functools import partial
from typing import Any, Final

from msgspec.structs import replace

from otel_trajeval.model import Finding, Gap, Step, Trajectory, Verdict
from otel_trajeval.model.content import cut
from otel_trajeval.policy.patterns import Pattern
from otel_trajeval.redaction.arguments import Named, named_values
from otel_trajeval.redaction.deadline import NO_DEADLINE, Deadline, OutOfTime
from otel_trajeval.redaction.labelled import find_labelled
from otel_trajeval.redaction.labels import is_words
from otel_trajeval.redaction.personal import find_personal
from otel_trajeval.redaction.quotations import Quotations
from otel_trajeval.redaction.scanning import Found, narrow
from otel_trajeval.redaction.shapes import find_shapes

_PLACEHOLDER: Final = re.compile(r"(<[\w.-]{1,64}:[0-9a-f]{8}>)")
# Most names, keys and short values are one of these, and need no search.
_PLAIN: Final = re.compile(r"[A-Za-z_]{0,28}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\w{0,12}")
_STEP_TEXTS: Final = (
    *("actor", "name", "output", "error", "error_type", "call_id", "model", "via"),
    *("idempotency_key", "receipt", "tenant", "approval_id"),
)
_RUN_TEXTS: Final = ("query", "final_answer", "instructions", "state", "conversation_id", "tenant", "task_id")
_MIN_TRACKED, _MAX_TRACKED = 6, 50
_MAX_CACHED: Final = 1000
_WITHHELD: Final = (Gap.WITHHELD, Gap.ARGUMENTS, Gap.RESULTS, Gap.MESSAGES)
_NO_MESSAGE: Final = "its message is withheld, because redacting the run took too long"


def find_sensitive(text: str, deadline: Deadline = NO_DEADLINE) -> list[Found]:
    """In order, and with no two overlapping. Raises `OutOfTime`."""
    if _PLAIN.fullmatch(text):
        return []
    deadline.allow_for(text)
    data = narrow(text)
    found = find_personal(text, data, deadline)
    found += [(start, end, "secret") for start, end, _ in find_shapes(text, data, eager=True, deadline=deadline)]
    found += find_labelled(text, data, deadline)
    merged: list[Found] = []
    for start, end, kind in sorted(found, key=_outermost_first) if found else ():
        if _PLACEHOLDER.fullmatch(text, start, end):
            continue
        if not merged or start >= merged[-1][1]:
            merged.append((start, end, kind))
        elif end > merged[-1][1]:
            merged[-1] = merged[-1][0], end, merged[-1][2]
    return merged


def _outermost_first(found: Found) -> tuple[int, int, bool]:
    return found[0], -found[1], found[2] == "secret"


class Redactor:
    """For one run. Once it is out of time, each text that it would have to search is masked whole."""

    def __init__(self, key: str, patterns: Mapping[str, Pattern]) -> None:
        self._key = key.encode()
        self._patterns = patterns
        self._known: dict[str, str] = {}
        self._placeholders: dict[tuple[str, str], str] = {}
        self._noted: set[str] = set()
        self._masked: dict[str, str] = {}  # names and keys recur at every step
        self.deadline = Deadline()

    def verdict(self, verdict: Verdict, run: Trajectory) -> None:
        """In place. Names come first, since they tell findings apart, and messages may use up the time."""
        named = self._learn(run) if verdict.findings else {}
        verdict.conversation_id, verdict.tenant = self._name(verdict.conversation_id), self._name(verdict.tenant)
        verdict.task_id = self._name(verdict.task_id)
        if not verdict.findings:
            return
        for finding in verdict.findings:
            # A model can put anything in a tool's name.
            finding.agent, finding.tool = self._name(finding.agent), self._name(finding.tool)
            finding.about = self._name(finding.about)
        verdict.structural_flags = [self.text(flag) for flag in verdict.structural_flags]
        find = partial(find_sensitive, deadline=self.deadline)
        quotations = Quotations(run, verdict.findings, named, find, self._placeholder, self.deadline)
        for finding in verdict.findings:
            finding.message = self._message(finding, quotations)

    def run(self, run: Trajectory) -> Trajectory:
        """A secret is masked where it came before its label too, which takes a second pass."""
        has_named = bool(self._learn(run))
        known = len(self._known)
        redacted = self._run(run, has_named)
        for secret in sorted(self._noted):
            self._track(secret, "secret")
        if len(self._known) != known and not self.deadline.has_passed:
            redacted = self._run(run, has_named)
        if not self.deadline.has_passed:
            return redacted
        # All content goes, since what was not searched may give away a secret in what was.
        self.deadline = Deadline()
        return replace(self._run(without_content(run), False), gaps=[*dict.fromkeys([*run.gaps, *_WITHHELD])])

    def _run(self, run: Trajectory, has_named: bool) -> Trajectory:
        texts = {name: self.value(value) for name in _RUN_TEXTS if (value := getattr(run, name))}
        steps, history = ([self._step(step, has_named) for step in each] for each in (run.steps, run.history))
        return replace(run, steps=steps, history=history, **texts)

    def value(self, value: Any, key: str = "") -> Any:
        if type(value) is str and not key:
            return self.text(value)
        return self._value(value, named_values(value, key))

    def text(self, text: str) -> str:
        masked = self._masked.get(text)
        if masked is None:
            try:
                masked = self._masked[text] = self._mask(text)
            except OutOfTime:
                return self._placeholder("withheld", text)
        return masked

    def _message(self, finding: Finding, quotations: Quotations) -> str:
        try:
            return self._mask(quotations.masked(finding.message))
        except OutOfTime:
            return _NO_MESSAGE

    def _name(self, name: str | None) -> str | None:
        return self.text(name) if name else name

    def _learn(self, run: Trajectory) -> Named:
        """A password that an argument's name gives away is then masked wherever it recurs in the run."""
        named = named_values([step.args for step in (*run.history, *run.steps) if step.args], "")
        for value, kind in named.items():
            self._track(value, kind)
        return named

    def _note(self, secret: str) -> None:
        """So is one that a text gives away, if it is no word."""
        if _MIN_TRACKED <= len(secret) <= 200 and len(self._noted) < _MAX_TRACKED and not is_words(secret):
            self._noted.add(secret)

    def _track(self, value: str, kind: str) -> None:
        if len(value) >= _MIN_TRACKED and len(self._known) < _MAX_TRACKED and value not in self._known:
            self._known[value] = self._placeholder(kind, value)
            self._masked.clear()

    def _value(self, value: Any, named: Named) -> Any:
        if type(value) is dict:
            return {self._value(name, {}): self._value(item, named) for name, item in value.items()}
        if type(value) is list:
            return [self._value(item, named) for item in value]
        if type(value) is not str and type(value) is not int:
            return value
        text = str(value)
        if text in named:
            return self._placeholder(named[text], text)
        return value if (masked := self.text(text)) == text else masked

    def _mask(self, text: str) -> str:
        found = find_sensitive(text, self.deadline)
        if not found:
            return self._own(text) if self._patterns or self._known else text
        pieces: list[str] = []
        position = 0
        for start, end, kind in found:
            self.deadline.step()
            pieces += (self._own(text[position:start]), self._placeholder(kind, text[start:end]))
            position = end
            if kind == "secret":
                self._note(text[start:end])
        return "".join([*pieces, self._own(text[position:])])

    def _own(self, text: str) -> str:
        """The run's known secrets, and the policy's patterns."""
        for name, pattern in self._patterns.items():
            pieces = _PLACEHOLDER.split(text)
            pieces[::2] = [pattern.replace(piece, partial(self._placeholder, name)) for piece in pieces[::2]]
            text = "".join(pieces)
        # The longest first, since one may be a part of another.
        for secret in sorted([one for one in self._known if one in text], key=len, reverse=True) if self._known else ():
            pieces = _PLACEHOLDER.split(text)
            pieces[::2] = [piece.replace(secret, self._known[secret]) for piece in pieces[::2]]
            text = "".join(pieces)
        return text

    def _step(self, step: Step, has_named: bool) -> Step:
        if step.is_cut is True and step.output:
            # Its last word may be the beginning of a secret.
            step = replace(step, output=cut(f"{step.output}x", len(step.output)) or step.output)
        masked = {name: self.text(text) for name in _STEP_TEXTS if (text := getattr(step, name))}
        args = step.args and self._value(step.args, named_values(step.args, "") if has_named else {})
        return replace(step, schema=None, args=args, **masked)

    def _placeholder(self, kind: str, value: str) -> str:
        placeholder = self._placeholders.get((kind, value))
        if placeholder is None:
            placeholder = self._hashed(kind, value)
            if len(self._placeholders) < _MAX_CACHED:
                self._placeholders[kind, value] = placeholder
        return placeholder

    def _hashed(self, kind: str, value: str) -> str:
        if kind in ("card", "phone", "ssn"):
            value = re.sub(r"\D", "", value)[-10 if kind == "phone" else 0 :]
        elif kind == "email":
            value = value.lower().replace("%40", "@")
        elif kind == "iban":
            value = re.sub(r"\W", "", value).upper()
        return f"<{kind}:{hmac.digest(self._key, value.encode(errors='replace'), 'sha256')[:4].hex()}>"


def without_content(run: Trajectory) -> Trajectory:
    steps = [replace(step, args=None, output=None, error=step.error and "error", schema=None) for step in run.steps]
    return replace(run, steps=steps, history=[], instructions=[], query=None, final_answer=None, state=None)


def holds_placeholder(text: str) -> bool:
    return _PLACEHOLDER.search(text) is not None
