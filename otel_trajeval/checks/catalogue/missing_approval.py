from collections.abc import Iterator
from contextlib import suppress

from otel_trajeval.checks.analysis.approvals import Decision, decision_of, recall, remember
from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check, on_a_tool
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.ledger import LedgerUnavailable, Write
from otel_trajeval.checks.run import Run
from otel_trajeval.documents import Duration
from otel_trajeval.policy.expressions import Undecided
from otel_trajeval.policy.format import ApprovalRule

_RECENT = 100  # decisions on one tool that are considered for a call
_Used = dict[str, tuple[Call, bool]]  # by a decision's identity: the call that used it, and whether it is shared


class ApprovalSettings(Settings, frozen=True):
    remember_for: Duration = Duration(24 * 3600)


@check(
    "authority",
    "critical",
    needs=["approvals"],
    helped_by=["arguments", "history"],
    applies=on_a_tool("`approval`", lambda rule: rule.approval),
)
def missing_approval(run: Run, settings: ApprovalSettings) -> Iterator[Hit | Write]:
    """A call that needs approval had none, or one that was denied, stale, already used or for other arguments.

    The decision is recorded as `trajeval.approval.*`, or by LangGraph's middleware.

    Cannot see: a "yes" in the chat. A resumed run with no recorded decision is `unknown`.
    """
    trajectory = run.trajectory
    calls = {call.index: call for call in run.calls if call.rule.approval}
    decisions: dict[str | None, list[Decision]] = {}
    used: _Used = {}
    for index, step in enumerate(trajectory.steps):
        if call := calls.get(index):
            offered = [*decisions.get(None, ())[-_RECENT:], *decisions.get(step.name, ())[-_RECENT:]]
            if hit := _judge(run, call, offered, used):
                yield hit
        elif step.kind == "approval" and (step.name is None or run.rule_for(step.name).approval):
            decisions.setdefault(step.name, []).append(decision_of(step, index, trajectory.trace_id, run.memory))
    for tool, found in decisions.items():
        recorded = [one for one in found[-_RECENT:] if trajectory.steps[one.index or 0].decision]
        unused = [one for one in recorded if one.identity not in used]
        with suppress(LedgerUnavailable):
            yield from remember(tool, unused, run.memory, settings.remember_for) if tool else ()
    for identity, (call, is_shared) in used.items():
        if is_shared and run.memory.ledger:
            yield Write(identity, _user(run, call), settings.remember_for)


def _judge(run: Run, call: Call, offered: list[Decision], used: _Used) -> Hit | None:
    rule = call.rule.approval if isinstance(call.rule.approval, ApprovalRule) else ApprovalRule()
    undecided = None
    try:
        if rule.when and not rule.when.holds(run.view if rule.when.reads("run") else {}, call.step):
            return None
    except Undecided as error:
        undecided = f"whether it needs one cannot be decided: {error}"
    try:
        fault, is_proven = _fault(run, call, rule, offered, used)
        if fault and not is_proven and (earlier := recall(call.tool, run.trajectory.trace_id, run.memory)):
            in_time = [one for one in earlier if not (one.at and call.step.start and one.at > call.step.start)]
            fault, is_proven = _fault(run, call, rule, in_time + offered, used)
    except LedgerUnavailable as error:
        return on_call(call, f", and its approval cannot be checked: the ledger is unavailable: {error}", unknown=True)
    if fault is None:
        return None
    # An approval may lie in spans that are missing, or in the turn that paused for it.
    if is_proven is False and (run.may_lack_earlier_steps or run.trajectory.resumed):
        undecided = undecided or "one may have been given where the spans do not show it"
    rest = f" {fault}" + (f"; {undecided}" if undecided else "")
    return on_call(call, rest, unknown=undecided is not None or is_proven is None)


def _fault(
    run: Run, call: Call, rule: ApprovalRule, offered: list[Decision], used: _Used
) -> tuple[str | None, bool | None]:
    """What is wrong, if anything, and whether a decision proves it (True), none is seen (False) or data is hidden."""
    fault: tuple[str | None, bool | None] = ("with no approval", False)
    if offered:
        fault = ("with an approval that was for other arguments", False)
    for decision in reversed(offered):
        covers = decision.covers(call, run.memory)
        if covers is False:
            continue
        age = None if decision.at is None or call.step.start is None else call.step.start - decision.at
        if covers is None:
            fault = ("with hidden arguments, which cannot be matched to its approval", None)
        elif not decision.granted:
            return ("although its approval was denied", True) if fault[1] is not None else fault
        elif rule.max_age is not None and age is not None and age > rule.max_age:
            fault = (f"with an approval {age:.0f}s old; max_age is {rule.max_age:g}s", _own(decision, call, run))
        elif not _use(run, call, decision, used):
            fault = ("with an approval that was already used", _own(decision, call, run))
        else:
            return None, True
    return fault


def _own(decision: Decision, call: Call, run: Run) -> bool:
    """An approval on the call's own span is the one that it ran under, so no unseen one can excuse it."""
    span_id = None if decision.index is None else run.trajectory.steps[decision.index].span_id
    return span_id is not None and span_id == call.step.span_id


def _use(run: Run, call: Call, decision: Decision, used: _Used) -> bool:
    """A call that fails uses nothing up, and one that repeats an idempotency key is the same use."""
    if decision.identity in used:
        return call.idempotency_key is not None and call.idempotency_key == used[decision.identity][0].idempotency_key
    if not (call.took_effect and call.certain):
        return True
    used[decision.identity] = call, decision.is_shared
    # Without a conversation, an approval's id is still unique in its service.
    if decision.is_shared and (ledger := run.memory.ledger):
        return ledger.look_up([decision.identity]).get(decision.identity) in (None, _user(run, call))
    return True


def _user(run: Run, call: Call) -> str:
    return run.memory.key(call.idempotency_key or run.trajectory.trace_id)
