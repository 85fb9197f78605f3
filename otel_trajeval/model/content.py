"""How argument values are compared, how a mask is told from a value, and how text is shown."""

import re
from string import ascii_letters, digits
from typing import Any, Final

import msgspec

_MASK: Final = r"__REDACTED__|[\[<(]\s*(?i:redacted|scrubbed|masked|hidden|elided|filtered)\b[^\]>)]{0,80}[\]>)]|\*{3,}"
_WHOLE_MASK: Final = re.compile(rf"{_MASK}|(?i:redacted)")
_MASK_WITHIN: Final = re.compile(_MASK)
_CONTROL: Final = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_IN_A_WORD: Final = ascii_letters + digits + "_-.@+/=%~"
_DIGIT_GROUPS: Final = re.compile(r"(?:[A-Z]{2}\d\d(?: [A-Z\d]{4})*|[+(]?\d)[\d ()-]*$")  # as in a card's number
_encode: Final = msgspec.json.Encoder().encode
_encode_sorted: Final = msgspec.json.Encoder(order="sorted").encode


def is_mask(text: str) -> bool:
    """Whether an instrumentation put this text in place of content."""
    if text.startswith(("[", "<", "(")):
        may_be_one = text.endswith(("]", ">", ")")) and not text.startswith(("[{", '["'))
    else:
        may_be_one = text.startswith(("__", "***")) or (len(text) == 8 and text.startswith(("r", "R")))
    return may_be_one and _WHOLE_MASK.fullmatch(text) is not None


def holds_mask(value: Any) -> bool:
    if type(value) is str:
        # Asterisks within text are Markdown more often than a mask.
        may_open_one = "[" in value or "<" in value or "(" in value or "__" in value
        return is_mask(value) or (may_open_one and any(found[0] != "*" for found in _MASK_WITHIN.findall(value)))
    if type(value) is dict:
        return any(holds_mask(item) for item in value.values())
    return type(value) is list and any(holds_mask(item) for item in value)


def leaves(value: Any, key: str = "") -> list[tuple[str, Any]]:
    """Each scalar, with the nearest key above it."""
    found: list[tuple[str, Any]] = []
    _add_leaves(value, key, found)
    return found


def _add_leaves(value: Any, key: str, found: list[tuple[str, Any]]) -> None:
    if type(value) is dict:
        for name, item in value.items():
            _add_leaves(item, str(name), found)
    elif type(value) is list:
        for item in value:
            _add_leaves(item, key, found)
    else:
        found.append((key, value))


def canonical(value: Any) -> bytes:
    """Equal for equal JSON values: key order is ignored, 20 equals 20.0, and true is not 1."""
    return _encode_sorted(_whole_numbers(value))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else _encode(value).decode()


def cut(text: str, length: int) -> str:
    """At most `length` characters, less a word or a number that would be split: redaction cannot recognise a half."""
    if len(text) <= length:
        return text
    kept = text[:length]
    if text[length] in _IN_A_WORD:
        kept = kept.rstrip(_IN_A_WORD)
    groups = _DIGIT_GROUPS.search(kept[-50:]) if any(map(str.isdigit, text[len(kept) : length + 2])) else None
    return kept[: len(kept) - len(groups[0])] if groups else kept


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _whole_numbers(value: Any) -> Any:
    kind = type(value)
    if kind is float:
        return int(value) if value.is_integer() else value
    if kind is dict:
        return {str(key): _whole_numbers(item) for key, item in value.items()}
    if kind is list:
        return [_whole_numbers(item) for item in value]
    return value


def format_arguments(args: dict[str, Any] | None) -> str:
    if args is None:
        return "…"
    return ", ".join(
        f'{key}="{item}"' if isinstance(item, str) else f"{key}={as_text(item)}" for key, item in args.items()
    )
