"""Recognises credentials. Every repetition is bounded or possessive, so matching takes linear time."""

import re
from typing import Any, Final

from otel_trajeval.model.content import leaves

_START: Final = r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))"  # text often holds JSON, with its newlines escaped
LABELLED: Final = "a password or key"  # known only by the word before it
SECRET_KEY: Final = (
    r"(?i:pass(?:word|wd|phrase)|pwd|secret|(?:api|access|secret|private)[_ -]?key"
    r"|(?:access|auth|refresh|api|session)[_ -]?token)"
)

# By issuers' prefixes and standard shapes. The group in each is the secret.
_KINDS: Final = {
    "a private key": r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
    r"[\w\s+/=\\:,]*+(?:-----END [A-Z ]{0,40}-----)?)",
    "an API key": _START
    + r"((?:sk|rk)[-_](?:live|test|proj|ant)[-_][\w-]{10,}+|sk-[\w-]{20,}+|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}"
    r"|gh[pousr]_\w{30,}+|github_pat_\w{30,}+|glpat-[\w-]{20,}+|xox[abeprs]-[\w-]{10,}+|(?:hf|npm|whsec)_[A-Za-z0-9]{24,}+"
    r"|SG\.[\w-]{20,30}\.[\w-]{30,}+|ya29\.[\w-]{20,}+)",
    "a signed token": r"(?:(?<![\w-])|(?<=\\[nt]))(eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}+)",
    "a bearer token": r"(?:Bearer|bearer|Basic) ((?=[A-Za-z]{0,200}[\d=._-][\w=])[\w.~+/=-]{16,}+)",
    "a password in a URL": r"://[^\s:/@]{0,64}:([^\s/@]{3,128})@",
}
# Every match holds one of its kind's marks, which are far quicker to look for.
_MARKS: Final = {
    "a private key": ["-----BEGIN"],
    "an API key": "k- k_ AKIA ASIA AIza ghp_ gho_ ghu_ ghs_ ghr_ _pat_ glpat- xox hf_ npm_ whsec_ SG. ya29.".split(),  # noqa: SIM905
    "a signed token": ["eyJ"],
    "a bearer token": ["earer ", "Basic "],
    "a password in a URL": ["://"],
}
_PATTERNS: Final = [(kind, _MARKS[kind], re.compile(pattern)) for kind, pattern in _KINDS.items()]
_SHORTEST: Final = len("pwd=1234")
_ASSIGNED: Final = re.compile(
    SECRET_KEY + r"""(?:\\?["'])?(?: ?[:=]| is:?| to) ?(\\?["'`])?((?(1)[^"'`\\\n]|[^\s"'`\\,;&}]){4,200}+)"""
)
_ASSIGNMENT_MARK: Final = re.compile(
    r"""(?:pass(?:word|wd|phrase)|pwd|secret|key|token)(?:\\?["'])?(?: ?[:=]| is| to)"""
)
_STAND_IN: Final = re.compile(
    r"(?i)your[_-]|x{6}|\*{3}|\.\.\.|^[<{$\[]|^(?:pass(?:word)?|secret|none|null|true|false)$"
)


def find_credentials(text: str, *, eager: bool = False) -> list[tuple[str, int, int]]:
    """Each as its kind and where it lies. `eager` is for redaction, where a needless mask costs little."""
    credentials: list[tuple[str, int, int]] = []
    if len(text) < _SHORTEST:
        return credentials
    for kind, marks, pattern in _PATTERNS:
        for found in pattern.finditer(text) if _holds_any(text, marks) else ():
            if eager or kind == "a private key" or _is_real(found[1], kind):
                credentials.append((kind, found.start(1), found.end(1)))
    for found in _ASSIGNED.finditer(text) if _ASSIGNMENT_MARK.search(text.casefold()) else ():
        value = found[2] if found[1] else found[2].rstrip(".)")
        is_prose = (
            value.isalpha() and not found[1] and found[0][: found.start(2) - found.start()].endswith((" is ", " to "))
        )
        if (eager and not is_prose and value[0] != "<") or (
            len(value) >= 8 and _is_random(value) and _is_real(value, "")
        ):
            credentials.append((LABELLED, found.start(2), found.start(2) + len(value)))
    return credentials


def secret_values(value: Any) -> list[str]:
    """The credentials in a text or a JSON value, each once. Each is long and random enough to be followed elsewhere."""
    texts = (f"{key}: {leaf}" if key else leaf for key, leaf in leaves(value) if type(leaf) is str)
    return list(dict.fromkeys(text[a:b] for text in texts for _, a, b in find_credentials(text) if b - a >= 8))


def _holds_any(text: str, marks: list[str]) -> bool:
    return any(mark in text for mark in marks)


def _is_real(value: str, kind: str) -> bool:
    """Documentation is full of `sk-your-key-here`."""
    is_slug = kind == "an API key" and value.count("-") > 2 and re.fullmatch(r"[a-z-]+", value) is not None
    return not is_slug and _STAND_IN.search(value) is None


def _is_random(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value)) and not set(value) & set(" ([")
