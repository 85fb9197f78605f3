"""Reads the `trajeval.*` attributes, through which an application records what the conventions lack."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any, Final, get_args

from otel_trajeval.dialects.calls import Order, ToolCall
from otel_trajeval.dialects.refusals import is_raised_stop
from otel_trajeval.dialects.values import name_key, parsed_arguments, same_tool
from otel_trajeval.model import Doubt, Step, Trajectory
from otel_trajeval.model.evidence import GUARD_ACTION, GUARD_TOOL, STOPPED_OPENING, Fact
from otel_trajeval.otlp import Span
from otel_trajeval.otlp.values import Attributed

_YES: Final = frozenset(
    {"granted", "approved", "approve", "allow", "allowed", "permit", "accept", "accepted", "yes", "true"}
)
_NO: Final = frozenset(
    {"denied", "deny", "rejected", "reject", "declined", "forbid", "forbidden", "revoked", "no", "false"}
)


class EvidenceNames:
    """What a policy tells the reader."""

    def __init__(
        self,
        own: Mapping[str, str],
        agents: Iterable[str] = (),
        tools: Iterable[str] = (),
        gated_tools: Iterable[str] = (),
        tool_globs: Iterable[str] = (),
    ) -> None:
        """`own` maps a fact, or `state.<key>`, to a team's attribute. `agents` and `tools` are those that it names."""
        self.has_own = bool(own)
        self.agents = {name_key(name): name for name in agents}
        self.tools = frozenset(tools)
        self.tool_globs = tuple(tool_globs)
        self.gated_tools = frozenset(gated_tools)  # a run is expected to pause on a request for one of these
        self.keys = {fact: (*([own[fact]] if fact in own else []), f"trajeval.{fact}") for fact in get_args(Fact)}
        self.state = {fact.removeprefix("state."): key for fact, key in own.items() if fact.startswith("state.")}
        self.of_runs = (*self._all("task.id", "conversation.id", "tenant.id", "state"), *self.state.values())
        self.of_decisions = (*self._all("approval.decision"), GUARD_ACTION)
        self.of_calls = self._all("authorisation", "idempotency_key", "receipt", "object.tenant")

    def _all(self, *facts: Fact) -> tuple[str, ...]:
        return tuple(key for fact in facts for key in self.keys[fact])


STANDARD_NAMES: Final = EvidenceNames({})


def read_run_evidence(run: Trajectory, spans: list[Span], resource: Attributed, names: EvidenceNames) -> None:
    bearing = [span for span in spans if span.has_any(names.of_runs)]
    shared = [] if resource.first(names.of_runs) is None else [resource]
    if bearing or shared:
        _read_facts(run, bearing, shared, names)


def _read_facts(run: Trajectory, bearing: list[Span], shared: list[Attributed], names: EvidenceNames) -> None:
    holders: list[Attributed] = [*sorted(bearing, key=lambda span: (span.start, -span.end, span.span_id)), *shared]

    def earliest(fact: Fact) -> str | None:
        return next((found for holder in holders if (found := holder.first_text(names.keys[fact]))), None)

    run.task_id, run.tenant = earliest("task.id"), earliest("tenant.id")
    run.conversation_id = earliest("conversation.id") or run.conversation_id
    state: dict[str, Any] = {}
    for span in sorted(bearing, key=lambda span: (span.end, span.span_id)):
        if type(recorded := parsed_arguments(span.first(names.keys["state"]))) is dict:
            state |= recorded
        state |= {name: span.value(key) for name, key in names.state.items() if span.has(key)}
    # With a later state lost, an earlier one would pass for the last.
    is_lost = any(span.was_cut and span.has_any((*names.keys["state"], *names.state.values())) for span in bearing)
    run.state = None if is_lost else state or None


def honour_receipts(calls: list[ToolCall], names: EvidenceNames) -> None:
    """A receipt shows that a call ran, whatever its result says."""
    for call in calls:
        if call.state == "denied" or call.doubt is Doubt.MAY_NOT_HAVE_RUN:
            nodes = [node for node in (call.node, *call.twins) if node]
            if any(node.span.has_any(names.keys["receipt"]) for node in nodes):
                call.state, call.doubt = "ran", None


def with_evidence(step: Step, call: ToolCall, names: EvidenceNames) -> Step:
    for node in (call.node, *call.twins):
        if node and node.span.first(names.of_calls) is not None:
            span, keys = node.span, names.keys
            if (allowed := _yes_or_no(span.first_text(keys["authorisation"]))) is not None:
                step.authorisation = "allow" if allowed and step.authorisation != "deny" else "deny"
            step.idempotency_key = step.idempotency_key or span.first_text(keys["idempotency_key"])
            step.receipt = step.receipt or span.first_text(keys["receipt"])
            step.tenant = step.tenant or span.first_text(keys["object.tenant"])
    return step


def recorded_approvals(spans: list[Span], calls: list[ToolCall], names: EvidenceNames) -> list[tuple[Order, Step]]:
    """A decision is on the span of the call that it is for, or on a span of its own that names the tool."""
    keys = names.keys
    deciding = {span.span_id: span for span in spans if span.has_any(names.of_decisions)}
    if not deciding:
        return []
    call_at = {node.span.span_id: call for call in calls for node in (call.node, *call.twins) if node}
    _read_guard_decisions([span for span in deciding.values() if span.has(GUARD_ACTION)], call_at)
    approvals: dict[Order, Step] = {}
    for span_id, span in sorted(deciding.items()):
        granted = _yes_or_no(span.first_text(keys["approval.decision"]))
        if granted is None:
            continue
        tool, args = span.first_text(keys["approval.tool"]), parsed_arguments(span.first(keys["approval.arguments"]))
        call = call_at.get(span_id)
        if call and tool in (None, call.name):
            order, tool, decided = (*call.order[:2], -1), call.name, call.start
            if not granted and (call.error or call.doubt is Doubt.MAY_NOT_HAVE_RUN):
                call.state, call.doubt = "denied", None  # the gate held
        else:
            order, decided = (span.end, -1, int.from_bytes(span_id)), span.end
        at = _seconds(span.first(keys["approval.time"])) or decided / 1e9
        approvals[order] = Step(
            "approval",
            call.agent.name if call and call.agent else None,
            tool,
            args if type(args) is dict else None,
            span_id=span_id.hex(),
            start=at,
            end=at,
            decision="granted" if granted else "denied",
            approval_id=span.first_text(keys["approval.id"]),
        )
    return list(approvals.items())


def _read_guard_decisions(decided: list[Span], call_at: dict[bytes, ToolCall]) -> None:
    """Each is on its call's span or, if it names the tool, on a child. That child then stands for the call."""
    for span in sorted(decided, key=lambda span: (span.end, span.span_id)):
        tool = span.first_text((GUARD_TOOL,))
        call = call_at.get(span.span_id) or (call_at.get(span.parent_id) if tool and span.parent_id else None)
        if call is None or (tool is not None and not same_tool(tool, call.name)):
            continue
        call_at[span.span_id] = call
        if span.first_text((GUARD_ACTION,)) in ("deny", "ask"):
            if call.state != "waiting":  # the framework paused for the approval
                call.state, call.doubt, call.is_stopped = "denied", None, True
        elif call.is_stopped or (call.output or "").startswith(STOPPED_OPENING) or is_raised_stop(call):
            call.state, call.doubt, call.is_stopped = "ran", None, False


def _yes_or_no(text: str | None) -> bool | None:
    word = (text or "").strip().lower()
    return True if word in _YES else False if word in _NO else None


def _seconds(value: Any) -> float | None:
    """Unix time in any of the usual units, or ISO 8601."""
    try:
        seconds = float(value)
    except TypeError:
        return None
    except ValueError:
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            return None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return next((seconds / unit for unit in (1, 1e3, 1e6, 1e9) if 0 < seconds / unit < 1e11), None)
