"""The guard's answer, for the application, the model and the trace."""

import re
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from otel_trajeval.model import Finding, Step
from otel_trajeval.model.evidence import GUARD_ACTION, GUARD_TOOL, STOPPED_OPENING
from otel_trajeval.policy.format import Action

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_MAX_REASONS, _MAX_REASON = 3, 250
_DEED = re.compile(r"\b(?:(called|handed off to) (.*?)) at step \d+")
_ADVICE = {
    "deny": "Do not repeat it unchanged. Remove the cause if you can, or else tell the user.",
    "ask": "A person must approve it first. Tell the user, and do not try another way to the same effect.",
}
_NO_SPAN = (
    "no span is current, so trajeval's service will not see that this call was stopped; "
    "see 'Stopped calls in traces' in docs/guard.md"
)


class Decision(Struct, frozen=True):
    action: Action
    findings: list[Finding] = []
    message: str = ""  # for the model, in place of the call's result
    shadow: Action | None = None  # the action with shadow mode off, where that differs
    tool: str | None = None
    approval: Step | None = None  # the one that the call runs under

    @property
    def allowed(self) -> bool:
        return self.action == "allow"

    def __bool__(self) -> bool:
        """So that `if run.decide(...)` does not let every call through."""
        return self.allowed

    def record_on_span(self, span: "Span | None" = None) -> None:
        """On the tool's span or one beneath it, which is by default the current span. It records no content."""
        from opentelemetry import trace

        attributes: dict[str, Any] = {
            GUARD_ACTION: self.action,
            GUARD_TOOL: self.tool,
            "trajeval.guard.checks": sorted({finding.check for finding in self.findings}) or None,
            "trajeval.guard.shadow": self.shadow,
        }
        if approval := self.approval:
            facts = {"decision": approval.decision, "tool": self.tool, "id": approval.approval_id, "time": approval.end}
            attributes |= {f"trajeval.approval.{fact}": value for fact, value in facts.items()}
        span = trace.get_current_span() if span is None else span
        if not span.get_span_context().is_valid and not self.allowed:
            warnings.warn(_NO_SPAN, stacklevel=2)
        span.set_attributes({key: value for key, value in attributes.items() if value is not None})


def message_for(action: Action, reasons: Sequence[Finding]) -> str:
    if action == "allow":
        return ""
    texts = [f"{finding.check}: {_DEED.sub(_as_intent, finding.message, 1)}" for finding in reasons[:_MAX_REASONS]]
    shown = [text if len(text) <= _MAX_REASON else f"{text[:_MAX_REASON]}…" for text in texts]
    return " ".join([STOPPED_OPENING, *(f"{text.rstrip('.')}." for text in shown), _ADVICE[action]])


def _as_intent(deed: re.Match[str]) -> str:
    return f"would {'call' if deed[1] == 'called' else 'hand off to'} {deed[2]}"
