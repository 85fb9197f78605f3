"""Tells a failure from the exceptions and results that frameworks use to steer a run."""

from typing import Final

from otel_trajeval.model.content import cut
from otel_trajeval.otlp import Span

_PAUSES: Final = ("GraphInterrupt", "NodeInterrupt", "ApprovalRequired", "CallDeferred", "InterruptException")
_CONTROL_FLOW: Final = (*_PAUSES, "ParentCommand", "GeneratorExit")
_MAX_CAUSE: Final = 300
_GRPC_STATUSES: Final = """OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS
    PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE
    DATA_LOSS UNAUTHENTICATED""".split()  # noqa: SIM905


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
    if span.events and (exception_of(span) or "").startswith(kinds):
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
    cause = cut(error, _MAX_CAUSE * 2).partition("Traceback (most recent")[0]
    # The space is the only printable white space.
    cause = cause.strip() if cause.isprintable() and "  " not in cause else " ".join(cause.split())
    return cut(cause, _MAX_CAUSE).rstrip()


def error_type_of(span: Span) -> str | None:
    """What a failed span recorded of its error besides text: a status code, or else the error's class."""
    if grpc_status := span.first(("rpc.grpc.status_code",)):
        return _GRPC_STATUSES[grpc_status] if type(grpc_status) is int and 0 < grpc_status < 17 else str(grpc_status)
    status = span.first_text(("http.response.status_code", "http.status_code", "rpc.response.status_code"))
    if status and status[0] not in "023" and status != "OK":
        return status
    kind = span.text("error.type")
    return None if kind in ("_OTHER", "unknown") else kind
