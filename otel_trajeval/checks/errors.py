"""Whether trying a failed call again could help, as far as its error text tells."""

import re
from typing import Literal

Cause = Literal["transient", "permanent", "hidden"]

_TRANSIENT = re.compile(
    r"time[d ]*[-_ ]?out|deadline[_ ]?exceeded|rate[-_ ]?limit|too[_ ]?many[_ ]?requests|throttl|overload"
    r"|resource[_ ]?exhausted|temporar|transient|(?:service|server|upstream|backend)[_ ]?(?:is )?(?:unavailable|busy)"
    r"|bad[_ ]?gateway|internal[_ ]?server[_ ]?error|connection[_ ]?(?:reset|refused|error|closed|aborted|lost)"
    r"|connecterror|network[_ ]?error|broken[_ ]?pipe|socket hang up|econn(?:reset|refused)|etimedout|eai_again"
    r"|(?:try again|retry)[-_ ](?:later|in|after|shortly)|deadlock|(?-i:UNAVAILABLE)",
    re.IGNORECASE,
)
_PERMANENT = re.compile(r"not[_ ]?found|invalid|no such|unknown|denied|forbidden|not (?:allowed|exist)", re.IGNORECASE)
_RETRYABLE_STATUS = re.compile(r"(?<![\w.#-])(?:408|429|500|502|503|504|529)(?![\w-]|\.\d)")
_SAYS_NOTHING = re.compile(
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
