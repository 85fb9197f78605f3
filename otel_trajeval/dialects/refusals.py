"""Whether a result says that the call was not made.

A framework's own whole message, in a run of that framework, is a fact. Text that only reads like one is a guess: it
leaves a call in doubt, and never erases it.
"""

import re
from typing import Final

from otel_trajeval.dialects.calls import ToolCall
from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.payloads import reports_error
from otel_trajeval.dialects.values import parsed
from otel_trajeval.model import Doubt
from otel_trajeval.model.evidence import STOPPED_OPENING

# "Permission denied" is not here: it comes from a tool that ran.
_READS_LIKE_ONE: Final = re.compile(
    r"""[\W_]{0,4}(?:error\W+)?(?:the\ |this\ )?(?:
        tool\ call\ requires\ (?:confirmation|approval)
      | tool(?:\ (?:call|execution|use|invocation))*\ (?:was\ |is\ |has\ been\ )?(?:not\ approved|denied|rejected)
      | (?:user|reviewer|human)\ (?:has\ )?(?:rejected|denied|declined)\ (?:the\ |this\ )?(?:tool|call|action)
      | (?:denied|rejected)\ by\ (?:the\ )?(?:user|reviewer)
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_FURTHER_SENTENCE: Final = re.compile(r"[.!]\s+\w")
# Every message here and in `frameworks` holds one of these, which are far quicker to look for.
_MARKS: Final = ("denied", "reject", "declined", "approv", "confirmation", "cancelled")
_MAX_LENGTH: Final = 1000


def read_refusal(call: ToolCall, frameworks: list[Framework]) -> None:
    """Sets the state of a call that did not run, or the doubt of one that may not have."""
    text = call.output or call.error
    if text and text.startswith(STOPPED_OPENING):
        # A tool can return any text, so beside a span only the guard's attribute settles it.
        if call.node is None:
            call.state, call.is_stopped = "denied", True
        else:
            call.doubt = Doubt.MAY_NOT_HAVE_RUN
        return
    if is_raised_stop(call):
        call.doubt = Doubt.MAY_NOT_HAVE_RUN
        return
    if not text or len(text) > _MAX_LENGTH or not _holds_a_mark(text.lower()):
        return
    if _is_marked_denied(text) or any(_is_whole(each.denial, text) for each in frameworks):
        call.state = "denied"
    elif any(_is_whole(each.pending, text) for each in frameworks):
        call.state, call.error = "waiting", None
    # A span shows that the tool was entered, so only a result that says nothing else puts that in doubt.
    elif _READS_LIKE_ONE.match(text) and not (call.node and _FURTHER_SENTENCE.search(text)):
        call.doubt = Doubt.MAY_NOT_HAVE_RUN


def is_raised_stop(call: ToolCall) -> bool:
    """An application may raise the guard's message, and its framework then puts words of its own before it."""
    failure = call.error or (call.output if call.node is None and reports_error(call.output) else None)
    return failure is not None and STOPPED_OPENING in failure[:_MAX_LENGTH]


def _holds_a_mark(text: str) -> bool:
    return any(mark in text for mark in _MARKS)


def _is_whole(pattern: str | None, text: str) -> bool:
    return pattern is not None and re.fullmatch(pattern, text.strip(), re.DOTALL) is not None


def _is_marked_denied(text: str) -> bool:
    """The Vercel AI SDK records the decision as the result's type."""
    value = parsed(text) if "execution-denied" in text else None
    return type(value) is dict and value.get("type") == "execution-denied"
