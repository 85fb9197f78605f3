"""Decisions on calls: this run's, and those that earlier turns left in the ledger."""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.ledger import LedgerUnavailable, LedgerView, Write
from otel_trajeval.model import Step
from otel_trajeval.model.content import canonical, holds_mask

_SLOTS = 16  # decisions that the ledger holds for one tool in one conversation


class Decision(Struct, array_like=True):
    """Stored in the ledger: add fields only at the end, with defaults."""

    identity: str
    granted: bool | None  # None for a request with no recorded decision
    keys: list[str]  # the arguments that it fixes
    digest: str  # of their values
    at: float | None
    trace_id: str
    index: int | None = None  # its step, in this run only
    is_shared: bool = False  # whether another run could use it too
    use_key: str = ""  # like `identity`, but the same in every conversation

    def covers(self, call: Call, memory: LedgerView) -> bool | None:
        """None when hidden arguments leave it open."""
        args = call.step.args
        if not self.keys:
            return True
        if args is None or not self.digest or any(holds_mask(args.get(key)) for key in self.keys):
            return None
        return self.digest == memory.key(canonical([args.get(key) for key in self.keys]))


def decision_of(step: Step, index: int | None, trace_id: str, memory: LedgerView) -> Decision:
    args, name = step.args or {}, step.approval_id or f"{trace_id}:{step.span_id or index}"
    return Decision(
        memory.key("approval", name),
        None if step.decision is None else step.decision == "granted",
        sorted(args),
        "" if holds_mask(args) else memory.key(canonical([args[key] for key in sorted(args)])),
        step.end if step.end is not None else step.start,
        trace_id,
        index,
        step.approval_id is not None,
        memory.service_key("use of approval", name),
    )


def recall(tool: str, trace_id: str, memory: LedgerView) -> list[Decision]:
    """Other turns' decisions, oldest first. Raises `LedgerUnavailable`, also when some may not have fitted."""
    if (ledger := memory.of_conversation) is None:
        return []
    held = ledger.look_up(_slots(tool, memory))
    if len(held) == _SLOTS:
        raise LedgerUnavailable("it is full for this conversation")
    decisions = [msgspec.json.decode(value, type=Decision) for value in held.values()]
    return sorted((one for one in decisions if one.trace_id != trace_id), key=lambda one: one.at or 0)


def remember(tool: str, decisions: list[Decision], memory: LedgerView, seconds: float) -> list[Write]:
    """Gives a free slot to each that the ledger does not hold yet. Raises `LedgerUnavailable`."""
    if (ledger := memory.of_conversation) is None or not decisions:
        return []
    slots = _slots(tool, memory)
    held = ledger.look_up(slots)
    values = (msgspec.json.encode(replace(one, index=None, is_shared=True)).decode() for one in decisions)
    new = [value for value in dict.fromkeys(values) if value not in held.values()]
    return [Write(*entry, seconds) for entry in zip((slot for slot in slots if slot not in held), new, strict=False)]


def _slots(tool: str, memory: LedgerView) -> list[str]:
    return [memory.key("decision", tool, str(slot)) for slot in range(_SLOTS)]
