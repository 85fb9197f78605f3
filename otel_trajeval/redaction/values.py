"""Where the value after a label ends, and whether it is only code that stands for a secret.

A value is judged by its first characters, and read to its end only once it is taken. So the time is linear.
"""

import re
from typing import Final

from otel_trajeval.redaction import labels
from otel_trajeval.redaction.labels import fits, label_of

NEAR: Final = 200  # characters
_OPENS_QUOTE: Final = re.compile(r"""[bru]?(?:"{2}(?=")|'{2}(?='))?(\\{0,7})(["'`])|&quot;""")
_AFTER_A_STRING: Final = re.compile(r"[,):;]{1,3}(?:[\s\\]|$)|\r$")
# Punctuation is a part of a value unless it ends it, or another parameter follows.
BARE: Final = re.compile(
    r"""(?:[^\s"'`\\,;&}<]|(?:[,;&}<]|\\(?![nrt]))(?![\s"'`\\,;&}\]/]|$|[\w.-]{1,40}[=:;]|\w{1,20} \w{1,20}=))++"""
)
_LINE: Final = re.compile(r"""[^\n"'`\\]++""")
_NUMBER: Final = re.compile(r"\d{3}(?:[ .-]\d\d[ .-]\d{4}|[ -]\d{3})(?![\w-]|[ .]\d)|[\w-]++")
_NESTED: Final = re.compile(r"""([\[{(])|([\]})])|\\{0,7}["']""")
_IS_KEY: Final = re.compile(r"""\\{0,7}["']\s{0,3}:""")
_SCHEME: Final = re.compile(r"(?i:bearer|basic|token|digest|negotiate|ntlm|oauth|api-?key|key|bot) |[A-Z][\w-]{2,30} ")
_PARAMETERS: Final = re.compile(r"""(?:[\w-]{1,40}=(?:\\?"[^"\\\n]*+\\?"|[^\s,"'\\=]++)(?:, ?)?)++(?!=)""")
_COOKIES: Final = re.compile(r"""[\w.%-]{1,80}=[^\s;"'\\]*+(?:; ?[\w.%-]{1,80}=[^\s;"'\\]*+)*+""")
REFERENCE: Final = re.compile(
    r"\$(?:[{(].*|[A-Z_]+|[a-z_]+|env:\w+)|\{\{.*|\{\w*\}?|%\(?\w+[)%]?s?|<[\w -]*(?::[0-9a-f]{8})?>?|[*x•.]+|\W{1,3}"
    r"|(?i:none|null|nil|true|false|undefined|\[?redacted\]?)"
)
_CODE: Final = re.compile(
    r"[A-Za-z_]+(?:\.\w+)*[(\[].{0,60}[)\]]|[A-Za-z_]+(?:\.\w+)*[(\[][A-Za-z_.=]*|[a-z_]+(?:\.[A-Za-z_]+)+|[A-Z]+(?:_[A-Z]+)+\]?|(?:PASSWORD|SECRET|TOKEN|KEY)\]?"
    r"|[a-z_]\w*(?:\.\w+)+[(\[].*|\(?[a-z_.]+[(\[][a-z_]{2,}[\w.]*(?:[()\[\]].*)?"
    r"|(?i:str|string|int|bool|bytes|any|await|new|yes|no|not|the|a|an|your|this|must|is|please|required|optional|read|write|invalid"
    r"|expired|missing|incorrect)"
)
_DESCRIPTIONS: Final = frozenset("type description title format name id user username label required".split())  # noqa: SIM905


def value_at(text: str, at: int, label: str) -> list[tuple[int, int]]:
    quote = _OPENS_QUOTE.match(text, at)
    start = quote.end() if quote else at
    if label == labels.COOKIE and (cookies := _COOKIES.match(text, start)):
        return [cookies.span()]
    if label == labels.AUTHORIZATION and (scheme := _SCHEME.match(text, start)):
        if parameters := _PARAMETERS.match(text, scheme.end()):
            return [parameters.span()]
        start, quote = scheme.end(), None
    end = _end_of_value(text, start, start + NEAR, label, quote)
    value = text[start:end]
    if not value or not fits(label, value) or (REFERENCE.fullmatch(value) if quote else is_code(value)):
        return []
    if quote and _AFTER_A_STRING.match(value):  # that quote closed one, as in `input("Password: ")`
        return []
    return [(start, end if end < start + NEAR - 50 else _end_of_value(text, start, len(text), label, quote))]


def _end_of_value(text: str, start: int, limit: int, label: str, quote: re.Match[str] | None) -> int:
    if quote:
        end = _closing(text, start, limit, quote[2] or quote[0], len(quote[1] or ""))
        newline = text.find("\n", start, end)  # a stray quote must not hide the rest of the text
        return end if newline < 0 else newline
    is_number = label in (labels.CODE, labels.PHONE, labels.SSN, labels.IBAN)
    match = (_NUMBER if is_number else _LINE if label == labels.PHRASE else BARE).match(text, start, limit)
    return start + len(match[0].rstrip(".):")) if match else start


def _closing(text: str, start: int, limit: int, mark: str, escapes: int) -> int:
    """Where a string ends. Each time that JSON is put into JSON, the backslashes before its quotes double."""
    at = text.find(mark, start, limit)
    while at >= 0:
        lead = text[max(at - 32, start) : at]
        if (len(lead) - len(lead.rstrip("\\"))) % (2 * escapes + 2) <= escapes:
            return max(at - escapes, start)
        at = text.find(mark, at + 1, limit)
    return min(limit, len(text))


def strings_within(text: str, at: int, label: str) -> list[tuple[int, int]]:
    """The strings in a list or an object. Each must come soon after the last that was taken."""
    values: list[tuple[int, int]] = []
    depth, key, limit = 0, "", at + NEAR
    while mark := _NESTED.search(text, at, limit):
        at = mark.end()
        if mark.lastindex:
            depth += 1 if mark[1] else -1
            if not depth:
                break
            continue
        end = _closing(text, at, limit + NEAR, mark[0][-1], len(mark[0]) - 1)
        if _IS_KEY.match(text, end):
            key = text[at:end]
        elif is_secret_within(label, key, text[at:end]):
            end = _closing(text, at, len(text), mark[0][-1], len(mark[0]) - 1)
            values.append((at, end))
            limit = end + NEAR
        at = end + len(mark[0])
    return values


def is_secret_within(label: str, key: str, value: str) -> bool:
    """Of a value that lies under `key`, somewhere beneath a labelled name. A schema's `type` is no secret."""
    own = label_of(key)
    return (own is not None and fits(own, value)) or (key not in _DESCRIPTIONS and fits(label, value))


def is_code(value: str) -> bool:
    return REFERENCE.fullmatch(value) is not None or _CODE.fullmatch(value) is not None
