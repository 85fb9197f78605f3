"""Tells a failure from the exceptions and results that frameworks use to steer a run."""

import re
from typing import Final

from otel_trajeval.otlp import Span

_PAUSES: Final = ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred", "InterruptException")
_CONTROL_FLOW: Final = (*_PAUSES, "ParentCommand", "GeneratorExit")
_MAX_CAUSE: Final = 300

# Only what frameworks say in place of a result. "Permission denied" comes from a tool that ran.
_NOT_RUN: Final = re.compile(
    r"""[\W_]{0,4}(?:(?:error|type)\W+)?(?:the\ |this\ )?(?:
        (?P<waiting>tool\ call\ requires\ (?:confirmation|approval))
      | tool(?:\ (?:call|execution|use|invocation))*\ (?:was\ |is\ |has\ been\ )?(?:not\ approved|denied|rejected)
      | (?:user|reviewer|human)\ (?:has\ )?(?:rejected|denied|declined)\ (?:the\ |this\ )?(?:tool|call|action)
      | (?:denied|rejected)\ by\ (?:the\ )?(?:user|reviewer)
      | execution-denied
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def exception_of(span: Span) -> str | None:
    """The last exception recorded, as `Type: message`."""
    for event in reversed(span.events):
        if event.name == "exception":
            kind = (event.text("exception.type") or "").rpartition(".")[2]
            message = event.text("exception.message") or ""
            # LangSmith wraps every error in a bare Exception whose message is the repr of the real one.
            return f"{kind}: {message}" if kind not in ("", "Exception", "Error") else message or kind
    return None


def is_interrupted(span: Span) -> bool:
    """Whether it stopped to wait for a person."""
    return _raised(span, _PAUSES) or span.has("pydantic_ai.tool.deferral.name")


def _raised(span: Span, kinds: tuple[str, ...]) -> bool:
    if (exception_of(span) or "").startswith(kinds):
        return True
    if not span.has_error_status and not span.has("error.type"):
        return False
    return span.status_message.startswith(kinds) or (span.text("error.type") or "").rpartition(".")[2].startswith(kinds)


def error_of(span: Span, result: str | None = None) -> str | None:
    """None unless the span failed. The cause is in whichever of these places the framework did not redact."""
    if (not span.has_error_status and not span.has("error.type")) or _raised(span, _CONTROL_FLOW):
        return None
    causes: list[str] = []
    for text in (exception_of(span), span.status_message, span.text("error.type"), result):
        cause = brief(text or "")
        if cause and not any(cause in earlier for earlier in causes):
            causes.append(cause)
    return "; ".join(causes) or "error"


def brief(error: str) -> str:
    return " ".join(error[: _MAX_CAUSE * 2].partition("Traceback (most recent")[0].split())[:_MAX_CAUSE]


def refusal_in(result: str | None) -> str | None:
    """`waiting` or `denied`, when a result only says that the call was not made."""
    found = _NOT_RUN.match(result) if result and len(result) < 1000 else None
    return None if found is None else "waiting" if found["waiting"] else "denied"
