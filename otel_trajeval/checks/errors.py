"""Whether trying a failed call again could help, as far as its error text tells."""

import re
from typing import Final, Literal

Cause = Literal["transient", "permanent", "hidden"]

_TRANSIENT: Final = re.compile(
    r"time[d ]*[-_ ]?out|deadline[_ ]?exceeded|rate[-_ ]?limit|too[_ ]?many[_ ]?requests|throttl|overload"
    r"|resource[_ ]?exhausted|temporar|transient|(?:service|server|upstream|backend)[_ ]?(?:is )?(?:unavailable|busy)"
    r"|bad[_ ]?gateway|internal[_ ]?server[_ ]?error|connection[_ ]?(?:reset|refused|error|closed|aborted|lost)"
    r"|connecterror|network[_ ]?error|broken[_ ]?pipe|socket hang up|econn(?:reset|refused)|etimedout|eai_again"
    r"|(?:try again|retry)[-_ ](?:later|in|after|shortly)|deadlock|(?-i:UNAVAILABLE)",
    re.IGNORECASE,
)
_PERMANENT: Final = re.compile(
    r"not[_ ]?found|invalid|no such|unknown|denied|forbidden|not (?:allowed|exist)", re.IGNORECASE
)
_RETRYABLE_STATUS: Final = re.compile(r"(?<![\w.#-])(?:408|429|500|502|503|504|529)(?![\w-]|\.\d)")
_TURNED_AWAY: Final = re.compile(
    r"\b(?:429|503|529)\b|rate[-_ ]?limit|too[_ ]?many|throttl|overload|exhausted|unavailable|busy|refused|deadlock"
    r"|connect[_ ]?(?:timeout|error)|eai_again",
    re.IGNORECASE,
)
_NO_ANSWER: Final = re.compile(r"(?<!connect)(?<!connect )time[d ]*[-_ ]?out|deadline", re.IGNORECASE)
_UNREADABLE_ANSWER: Final = re.compile(
    r"(?:malformed|invalid|empty|no|incomplete) response|(?:outcome|result|status|state) (?:is )?unknown|partial",
    re.IGNORECASE,
)
_SAYS_NOTHING: Final = re.compile(
    r"(?:[\W_]|(?:an?|the|tool|call|execution|error|exception|occurred|while|running|failed|failure|other|unknown)"
    r"(?![a-z]))*+",
    re.IGNORECASE,
)


def cause_of(error: str) -> Cause:
    error = error[:2000]
    if _TRANSIENT.search(error):
        return "transient"
    if _SAYS_NOTHING.fullmatch(error) or "redacted" in error.lower():
        return "hidden"
    # "Order 503 not found" holds no status code.
    return "transient" if _RETRYABLE_STATUS.search(error) and not _PERMANENT.search(error) else "permanent"


def may_have_applied(error: str) -> bool:
    """Whether a write that failed so may have gone through all the same."""
    cause = cause_of(error)
    if cause == "transient":
        return _NO_ANSWER.search(error[:2000]) is not None or _TURNED_AWAY.search(error[:2000]) is None
    return cause == "hidden" or _UNREADABLE_ANSWER.search(error[:2000]) is not None
