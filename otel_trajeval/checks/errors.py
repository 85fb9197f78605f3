"""Whether trying a failed call again could help, and whether it may have gone through all the same.

The evidence, best first: the policy, the recorded type, the exception that the text opens with, a status code in the
text, and the wording of a well-known error. Anything else is unrecognised.
"""

import re
from functools import lru_cache
from http import HTTPStatus
from typing import Final, Literal, NamedTuple

from otel_trajeval.model import Step
from otel_trajeval.policy.format import Errors

Cause = Literal["transient", "permanent", "hidden", "unrecognised"]


class Failure(NamedTuple):
    cause: Cause
    may_have_applied: bool


_TURNED_AWAY: Final = Failure("transient", False)
_UNANSWERED: Final = Failure("transient", True)
_REFUSED: Final = Failure("permanent", False)
_HIDDEN: Final = Failure("hidden", True)
_UNRECOGNISED: Final = Failure("unrecognised", True)

_BY_STATUS: Final = {
    **dict.fromkeys((*range(400, 500), 501, 505), _REFUSED),
    **dict.fromkeys((421, 423, 425, 429, 503, 529), _TURNED_AWAY),
    **dict.fromkeys((408, 499, 500, 502, 504, 520, 522, 524), _UNANSWERED),
}
# In the order of their numbers.
_BY_GRPC_STATUS: Final = {
    "OK": None, "CANCELLED": _UNANSWERED, "UNKNOWN": None, "INVALID_ARGUMENT": _REFUSED,
    "DEADLINE_EXCEEDED": _UNANSWERED, "NOT_FOUND": _REFUSED, "ALREADY_EXISTS": _REFUSED, "PERMISSION_DENIED": _REFUSED,
    "RESOURCE_EXHAUSTED": _TURNED_AWAY, "FAILED_PRECONDITION": _REFUSED, "ABORTED": _TURNED_AWAY,
    "OUT_OF_RANGE": _REFUSED, "UNIMPLEMENTED": _REFUSED, "INTERNAL": _UNANSWERED, "UNAVAILABLE": _TURNED_AWAY,
    "DATA_LOSS": _UNRECOGNISED, "UNAUTHENTICATED": _REFUSED,
}  # fmt: skip
_GRPC_STATUS: Final = re.compile(rf"(?:^|: |StatusCode\.|\b\d\d? |code ?= ?)({'|'.join(_BY_GRPC_STATUS)})\b(?! [A-Z])")
# A number is a status only where something says so: "Order 503 not found" and "limit 500" hold none.
_STATUS: Final = re.compile(
    r"(?i:\bhttp(?:/[\d.]+| ?error)?|\b(?:status|response|error)[ _]?code|\bstatus|\breturned|\bresponded with)"
    r"""[\s:='"(]{0,4}([45]\d\d)(?![\w-]|\.\d)"""
    r"|(?:^(?:[\w.]+: ){0,2}|\((?=\d+\)))([45]\d\d)(?:$|[,:;)]| (?:Client|Server) Error| [{(])"
)
_REASON: Final = re.compile(
    "|".join(rf"\b{status.value}\W{{1,3}}{re.escape(status.phrase)}" for status in HTTPStatus if status >= 400)
)
_LEADING_CLASS: Final = re.compile(r"(?:Error: )?(?:[\w$]+\.)*([A-Z][a-z\d]*[A-Z][A-Za-z\d$]*|[A-Z_]{5,})(?:[:;(]|$)")
_WORD_BREAK: Final = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_")

# These read both prose and the words of a class's name. The first that matches holds.
_WELL_KNOWN: Final = [
    (re.compile(pattern, re.IGNORECASE), failure)
    for pattern, failure in (
        (r"\b(?:connect|pool) ?time[d ]*out", _TURNED_AWAY),
        (
            r"time[d ]*[- ]?out|deadline ?exceeded|(?:connection|socket) ?(?:reset|closed|aborted|lost)|disconnect"
            r"|broken ?pipe|socket hang up|econnreset|epipe\b|bad ?gateway|internal ?server ?error",
            _UNANSWERED,
        ),
        (
            r"(?:malformed|invalid|empty|no|incomplete) response|response validation|partial"
            r"|(?:outcome|result|status|state) (?:is )?unknown",
            _UNRECOGNISED,
        ),
        (
            r"rate[- ]?limit|too ?many ?requests|throttl|overload|resource ?exhausted|deadlock|connection ?refused"
            r"|(?:service|server|upstream|backend|temporarily) ?(?:is )?(?:unavailable|busy)|\bconnect ?(?:error|exc)"
            r"|(?:not|failed to|unable to) connect\b|econnrefused|eai again",
            _TURNED_AWAY,
        ),
        (
            r"temporar|transient|connection ?error|network ?error|(?:try again|retry)[- ](?:later|in|after|shortly)",
            _UNANSWERED,
        ),
        (
            r"not ?found|\binvalid\b|no such|denied|forbidden|not (?:allowed|exist)|unauthori[sz]ed|bad request"
            r"|\b(?:validation|permission|authentication) (?:error|exception)",
            _REFUSED,
        ),
    )
]
# A class that only says that the connection failed leaves it to the text to say when.
_ANY_CONNECTION_FAULT: Final = re.compile(r"(?:connection|network) error", re.IGNORECASE)
# What is invalid here may be the answer, and not the request.
_OF_TRANSPORT: Final = re.compile(r"ssl|tls|protocol|chunk|header|response|json|decod|connection", re.IGNORECASE)
_SAYS_NOTHING: Final = re.compile(
    r"(?:[\W_]|(?:an?|the|tool|call|execution|error|exception|occurred|while|running|failed|failure|other|unknown)"
    r"(?![a-z]))*+",
    re.IGNORECASE,
)


def failure_of(step: Step, declared: Errors) -> Failure:
    text = (step.error or "")[:2000]
    kind = step.error_type if isinstance(step.error_type, str) else ""
    if any(pattern.is_in(text) or pattern.is_in(kind) for pattern in declared.permanent):
        return _REFUSED
    failure = _recognised(kind[-200:], text)
    if any(pattern.is_in(text) or pattern.is_in(kind) for pattern in declared.transient):
        return _TURNED_AWAY if failure == _TURNED_AWAY else _UNANSWERED
    return failure


@lru_cache(256)  # several checks and the run's row ask about each error
def _recognised(kind: str, text: str) -> Failure:
    leading = _LEADING_CLASS.match(text)
    failure = (
        _by_type(kind, text) or _by_type(leading[1] if leading else "", text) or _by_status(text) or _by_words(text)
    )
    return failure or (_HIDDEN if _SAYS_NOTHING.fullmatch(text) or "redacted" in text.lower() else _UNRECOGNISED)


def _by_type(kind: str, text: str) -> Failure | None:
    """None for a class such as `RuntimeError` or `HTTPError`, which may stand for anything."""
    name = kind[-200:].rpartition(".")[2]
    if name.isdecimal():
        code, grpc = int(name), list(_BY_GRPC_STATUS)
        return _by_grpc_status(grpc[code], text) if code < len(grpc) else _BY_STATUS.get(code)
    if name.upper() in _BY_GRPC_STATUS:
        return _by_grpc_status(name.upper(), text)
    words = _WORD_BREAK.sub(" ", name)
    if _ANY_CONNECTION_FAULT.search(words):
        return _TURNED_AWAY if _by_words(text) == _TURNED_AWAY else _UNANSWERED
    return _by_words(words) if words else None


def _by_status(text: str) -> Failure | None:
    if found := _STATUS.search(text):
        return _BY_STATUS.get(int(found[1] or found[2]))
    if found := _REASON.search(text):
        return _BY_STATUS.get(int(found[0][:3]))
    found = _GRPC_STATUS.search(text)
    return _by_grpc_status(found[1], text) if found else None


def _by_grpc_status(name: str, text: str) -> Failure | None:
    # A client also says this when it loses the connection during a call.
    return _UNANSWERED if name == "UNAVAILABLE" and _by_words(text) == _UNANSWERED else _BY_GRPC_STATUS[name]


def _by_words(text: str) -> Failure | None:
    text = text.replace("_", " ")
    if _OF_TRANSPORT.search(text):
        text = re.sub(r"(?i)\binvalid\b(?! response)", "", text)
    return next((failure for pattern, failure in _WELL_KNOWN if pattern.search(text)), None)
