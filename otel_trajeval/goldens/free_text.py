"""Arguments that a right run may fill differently each time."""

import re
from typing import Any

from otel_trajeval.checks.analysis.tool_names import words_of

# Each is matched against the last word of an argument's name.
_PROSE_KEY = re.compile(
    "answer|body|caption|comments?|content|desc|description|details|explanation|feedback|html|justification|memo"
    "|message|msg|notes?|prompt|question|rationale|remarks?|reply|subject|summary|text|thought|title"
)
_CODE_OR_PROSE_KEY = re.compile("reason|request|response|issue|problem|context|instructions")
_LITERAL_KEY = re.compile("address|cmd|code|command|expression|file|filename|name|path|query|script|sql|street|url")
_UNORDERED_KEY = re.compile(
    "to|cc|bcc|assignees|attendees|categories|emails|labels|members|participants|recipients|tags"
)
_GENERATED_KEY = re.compile(r"(?i)idempoten|nonce|(request|correlation|trace)[_-]?id$|^timestamp$|^(created|sent)_?at$")
_GENERATED_VALUE = re.compile(
    r"(?i)[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ][\d:]{8}\.\d*[1-9].*"
)
_PLAIN_WORD = re.compile(r"[^\W\d_]+(?:['\u2019-][^\W\d_]+)*[.,;:!?]*")
_CJK_SENTENCE = re.compile(r"[\u3040-\u9fff].*[\u3002\uff01\uff1f]", re.DOTALL)


def is_free_text(key: str, value: Any) -> bool:
    """By the argument's name, or else because the value reads like a sentence."""
    if type(value) is not str:
        return False
    name, words = "".join(words_of(key)[-1:]), value.split()
    if _PROSE_KEY.fullmatch(name) or (_CODE_OR_PROSE_KEY.fullmatch(name) and len(words) > 1):
        return True
    if _LITERAL_KEY.fullmatch(name):
        return False
    # Names, titles and addresses are capitalised, and most words of a sentence are not.
    plain = sum(_PLAIN_WORD.fullmatch(word) is not None and not word[0].isupper() for word in words)
    is_sentence = plain >= (2 if value.rstrip().endswith((".", "!", "?")) else 4) and 2 * plain >= len(words)
    return is_sentence or _CJK_SENTENCE.search(value[:200]) is not None


def is_unordered(key: str) -> bool:
    """Whether a list of this name is a set. Most lists may be in order: a route, or one that pairs with another."""
    return _UNORDERED_KEY.fullmatch("".join(words_of(key)[-1:])) is not None


def is_generated(key: str, value: Any) -> bool:
    """A request id or the time of day. The caller knows whether the run was given it."""
    return bool(_GENERATED_KEY.search(key) or (type(value) is str and _GENERATED_VALUE.fullmatch(value)))
