"""The credentials that a run has read, and where they turn up again without their labels."""

import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote, unquote_plus

import msgspec

from otel_trajeval.model import Step, Trajectory
from otel_trajeval.redaction.credentials import secret_values
from otel_trajeval.redaction.labels import PASSWORD, PHRASE, TOKEN, fits, label_of

_SHORTEST = 8
# `env` prints PWD=/srv/app2, and postgres://app:postgres@db has a word for a password. Both recur by chance.
_ORDINARY = re.compile(r"[~.]{0,2}(?:/[\w.@-]{1,64})+/?|[A-Z]?[a-z_-]{1,15}")
_NAME_OF_A_SECRET = re.compile(r"[a-z]+(?:-(?:[a-z]+|\d+))+")  # as Kubernetes prints after `secret: `
_VARIABLE = re.compile(r"""(?:(?<![^\s"])|(?<=\\n))([A-Z][A-Z0-9_]{2,60}+)=\\?["']?([^\s"'\\$<(]{8,200}+)(?![$<(])""")
_KEY_LINE = re.compile(r"(?:(?<=\\n)|(?<![A-Za-z0-9+/\\]))[A-Za-z0-9+/]{40,}")


class ReadSecrets:
    """Reads the run's steps once, and only as far as it is asked about."""

    def __init__(self, run: Trajectory) -> None:
        self._run = run
        self._next = -len(run.history)
        self._spellings: dict[str, dict[str, str]] = {}  # by their beginnings, each with where it was read
        self._typed = [run.query or ""]
        self.has_unseen_text = False  # some result so far was not recorded whole
        for text in run.instructions:
            self._add(text, "its instructions")

    def source_of(self, texts: list[str], before: int) -> str | None:
        """Where the run read a credential that these hold. `before` must not go down from one call to the next."""
        for index in range(self._next, before):
            self._read(self._run.history[index] if index < 0 else self._run.steps[index], index)
        self._next = before
        for text in texts if self._spellings else ():
            # `base64` breaks its output into lines.
            for plain in dict.fromkeys((text, unquote(text), unquote_plus(text), text.replace("\n", ""))):
                for start in range(len(plain) - _SHORTEST + 1):
                    if alike := self._spellings.get(plain[start : start + _SHORTEST]):
                        for spelling, source in alike.items():
                            if plain.startswith(spelling, start):
                                return source
        return None

    def _read(self, step: Step, index: int) -> None:
        if step.kind == "user_message":
            self._typed.append(step.output or "")
        elif step.kind in ("tool_call", "retrieval"):
            self.has_unseen_text |= step.is_cut is True or (step.output is None and not step.error)
            where = "in an earlier turn" if index < 0 else f"at step {index}"
            for text in filter(None, (step.output, step.error)):
                self._add(text, f"{step.name or 'an unnamed tool'} {where}")

    def _add(self, text: str, source: str) -> None:
        found = [*secret_values(text), *_secret_variables(text)]
        if found and text[0] in '{["':  # JSON escapes what a later call will not
            with suppress(msgspec.DecodeError, RecursionError, UnicodeError):
                found += secret_values(msgspec.json.decode(text))
        for secret in found:
            if _NAME_OF_A_SECRET.fullmatch(secret) and f"secret: {secret}" in text:
                continue
            # What the user typed is theirs to have sent.
            if not _ORDINARY.fullmatch(secret) and not any(secret in typed for typed in self._typed):
                for part in _KEY_LINE.findall(secret) if secret.startswith("-----") else [secret]:
                    for spelling in _spellings(part):
                        self._spellings.setdefault(spelling[:_SHORTEST], {}).setdefault(spelling, source)


def _secret_variables(text: str) -> Iterator[str]:
    """In a `.env` file or the output of `env`, a name such as STRIPE_TOKEN is sure enough by itself."""
    for name, value in _VARIABLE.findall(text) if "=" in text else ():
        label = label_of(name)
        if label in (PASSWORD, PHRASE, TOKEN) and "PUBLIC" not in name and fits(label, value):
            yield value


def _spellings(secret: str) -> Iterator[str]:
    data = secret.encode(errors="replace")
    yield from (secret, data.hex(), data.hex().upper())
    # Within a longer text, base64 spells it in one of three ways. Its ends depend on its neighbours, and are left out.
    for skipped in range(3):
        encoded = b64encode(data[skipped:][: (len(data) - skipped) // 3 * 3]).decode()
        if len(encoded) >= _SHORTEST:
            yield from (encoded, encoded.replace("+", "-").replace("/", "_"))
