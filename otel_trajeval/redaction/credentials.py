"""The credentials that are sure enough to report. Redaction masks these and many more, since a mask costs little."""

import re
from typing import Any, Final

from otel_trajeval.model.content import leaves
from otel_trajeval.redaction.scanning import narrow
from otel_trajeval.redaction.shapes import API_KEY, PRIVATE_KEY, find_shapes

LABELLED: Final = "a password or key"  # known only by the word before it

_SHORTEST: Final = len("pwd=1234")
_ASSIGNED: Final = re.compile(
    r"(?i:pass(?:word|wd|phrase)|pwd|secret|(?:api|access|secret|private)[_ -]?key"
    r"|(?:access|auth|refresh|api|session)[_ -]?token)"
    r"""(?:\\?["'])?(?: ?[:=]| is:?| to) ?(\\?["'`])?((?(1)[^"'`\\\n]|[^\s"'`\\,;&}]){4,200}+)"""
)
_ASSIGNMENT_MARK: Final = re.compile(
    rb"""(?:pass(?:word|wd|phrase)|pwd|secret|key|token)(?:\\?["'])?(?: ?[:=]| is| to)"""
)
_STAND_IN: Final = re.compile(
    r"(?i)your[_-]|x{6}|\*{3}|\.\.\.|^[<{$\[]|^(?:pass(?:word)?|secret|none|null|true|false)$"
)


def find_credentials(text: str) -> list[tuple[str, int, int]]:
    """Each as its kind and where it lies."""
    if len(text) < _SHORTEST:
        return []
    data = narrow(text)
    credentials = [
        (kind, start, end)
        for start, end, kind in find_shapes(text, data, eager=False)
        if kind == PRIVATE_KEY or _is_real(text[start:end], kind)
    ]
    for found in _ASSIGNED.finditer(text) if _ASSIGNMENT_MARK.search(data.lower()) else ():
        value = found[2] if found[1] else found[2].rstrip(".)")
        if len(value) >= 8 and _is_random(value) and _is_real(value, ""):
            credentials.append((LABELLED, found.start(2), found.start(2) + len(value)))
    return credentials


def secret_values(value: Any) -> list[str]:
    """The credentials in a text or a JSON value, each once. Each is long and random enough to be followed elsewhere."""
    texts = (f"{key}: {leaf}" if key else leaf for key, leaf in leaves(value) if type(leaf) is str)
    return list(dict.fromkeys(text[a:b] for text in texts for _, a, b in find_credentials(text) if b - a >= 8))


def _is_real(value: str, kind: str) -> bool:
    """Documentation is full of `sk-your-key-here`."""
    is_slug = kind == API_KEY and value.count("-") > 2 and re.fullmatch(r"[a-z-]+", value) is not None
    return not is_slug and _STAND_IN.search(value) is None


def _is_random(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value)) and not set(value) & set(" ([")
