from collections.abc import Iterator
from contextlib import suppress

from otel_trajeval.checks.analysis.approvals import Decision, decision_of, recall, remember
from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check, on_a_tool
from otel_trajeval.checks.claims import Standing, claim_of, contest
from otel_trajeval.checks.hit import Hit, LateHit, on_call
from otel_trajeval.checks.ledger import LedgerUnavailable, Write
from otel_trajeval.checks.run import Run
from otel_trajeval.documents import Duration
from otel_trajeval.model.evidence import STOPPED
from otel_trajeval.policy.expressions import Undecided
from otel_trajeval.policy.format import ApprovalRule

_RECENT = 100  # decisions on one tool that are considered for a call
_Fault = tuple[str | None, bool | None]


class ApprovalSettings(Settings, frozen=True):
    remember_for: Duration = Duration(24 * 3600)


@check(
    "authority",
    "critical",
    needs=["approvals"],
    helped_by=["arguments", "history"],
    applies=on_a_tool("`approval`", lambda rule: rule.approval),
    beforehand=True,
)
def missing_approval(run: Run, settings: ApprovalSettings) -> Iterator[Hit | LateHit | Write]:
    """A call that needs approval had none, or its approval was denied, expired, already used or for other arguments.

    The decision is read from the `trajeval.approval.*` attributes, or from LangGraph's middleware. An approval id
    covers one call, across all conversations of its service.

    Cannot see: a "yes" in the chat. A request for approval or a resumed run with no recorded decision is `unknown`.
    """
    trajectory = run.trajectory
    calls = {call.index: call for call in run.calls if call.rule.approval}
    if not calls and "approval" not in [step.kind for step in trajectory.steps]:
        return
    decisions: dict[str | None, list[Decision]] = {}
    uses = _Uses(run, settings.remember_for)
    for index, step in enumerate(trajectory.steps):
        if call := calls.get(index):
            offered = [*decisions.get(None, ())[-_RECENT:], *decisions.get(call.step.name, ())[-_RECENT:]]
            if hit := _judge(run, call, offered, uses):
                yield hit
        elif step.error == STOPPED:  # no person refused it, so an earlier approval still stands
            continue
        elif step.kind == "approval" and (step.name is None or _is_gated(run, step.name)):
            decisions.setdefault(step.name, []).append(decision_of(step, index, trajectory.trace_id, run.memory))
    for tool, found in decisions.items():
        recorded = [one for one in found[-_RECENT:] if trajectory.steps[one.index or 0].decision]
        unused = [one for one in recorded if one.identity not in uses.calls]
        with suppress(LedgerUnavailable):
            yield from remember(tool, unused, run.memory, settings.remember_for) if tool else ()
    yield from uses.results


def _is_gated(run: Run, tool: str) -> bool:
    return any(rule.approval for rule in run.rule_for(tool).with_cases())


class _Uses:
    """Which call used each approval, in this run and by the ledger."""

    def __init__(self, run: Run, seconds: float) -> None:
        self._run, self._seconds = run, seconds
        self.calls: dict[str, Call] = {}  # by a decision's identity
        self.results: list[LateHit | Write] = []

    def standing(self, call: Call, decision: Decision, offered: list[Decision], *, is_needed: bool) -> Standing | None:
        """None when an earlier call used it. One that repeats an idempotency key is the same use."""
        run, key, ledger = self._run, call.idempotency_key, self._run.memory.ledger
        if user := self.calls.get(decision.identity):
            return Standing(is_one_effect=True) if key is not None and key == user.idempotency_key else None
        if not (_uses_up(call) and decision.is_shared and ledger):
            return Standing()
        standing = Standing()
        if decision.use_key:
            is_sure = is_needed and call.certain and self._has_no_other(call, decision, offered)
            claim = claim_of(run, call, [run.memory.service_key(key)] if key else [], is_sure=is_sure)
            standing = contest(run, decision.use_key, claim, self._seconds)
        # A decision or a use that was stored with no `use_key` is known only in its own conversation.
        if not decision.use_key or (standing.write and not standing.later):
            held = ledger.look_up([decision.identity]).get(decision.identity)
            return standing if held in (None, self._user(call)) else None
        return None if standing.earlier else standing

    def take(self, call: Call, decision: Decision, standing: Standing) -> None:
        if not _uses_up(call) or decision.identity in self.calls:
            return
        self.calls[decision.identity] = call
        if decision.is_shared and decision.granted and self._run.memory.ledger:
            self.results += filter(None, [standing.write, Write(decision.identity, self._user(call), self._seconds)])
        if standing.later:
            rest = f" with an approval that was already used, in trace {self._run.trajectory.trace_id}"
            self.results.append(standing.later.blame(rest, call))

    def _has_no_other(self, call: Call, decision: Decision, offered: list[Decision]) -> bool:
        """Whether the call is left without an approval, should an earlier turn prove to have used this one."""
        free = (one for one in offered if one.identity != decision.identity and one.identity not in self.calls)
        if any(one.granted and one.covers(call, self._run.memory) is not False for one in free):
            return False
        return _own(decision, call, self._run) or not _may_be_unseen(self._run)

    def _user(self, call: Call) -> str:
        return self._run.memory.key(call.idempotency_key or self._run.trajectory.trace_id)


def _uses_up(call: Call) -> bool:
    return call.took_effect and call.step.doubt is None


def _judge(run: Run, call: Call, offered: list[Decision], uses: _Uses) -> Hit | None:
    undecided = None
    try:
        if not run.needs_approval(call):
            return None
    except Undecided as error:
        undecided = f"whether it needs one cannot be decided: {error}"
    try:
        fault, is_proven = _fault(run, call, offered, uses, is_needed=not undecided)
        if fault and not is_proven and (earlier := recall(call.tool, run.trajectory.trace_id, run.memory)):
            in_time = [one for one in earlier if not (one.at and call.step.start and one.at > call.step.start)]
            fault, is_proven = _fault(run, call, in_time + offered, uses, is_needed=not undecided)
    except LedgerUnavailable as error:
        return on_call(call, f", and its approval cannot be checked: the ledger is unavailable: {error}", unknown=True)
    if fault is None:
        return None
    if is_proven is False and _may_be_unseen(run):
        undecided = undecided or "one may have been given where the spans do not show it"
    rest = f" {fault}" + (f"; {undecided}" if undecided else "")
    return on_call(call, rest, unknown=undecided is not None or is_proven is None)


def _may_be_unseen(run: Run) -> bool:
    """An approval may lie in spans that are missing, or in the turn that paused for it."""
    return run.may_lack_earlier_steps or run.trajectory.resumed


def _fault(run: Run, call: Call, offered: list[Decision], uses: _Uses, *, is_needed: bool) -> _Fault:
    """What is wrong, if anything, and whether a decision proves it (True), none is seen (False) or data is hidden."""
    max_age = call.rule.approval.max_age if isinstance(call.rule.approval, ApprovalRule) else None
    fault: _Fault = ("with an approval that was for other arguments" if offered else "with no approval", False)
    request, contested = None, None
    for decision in reversed(offered):
        if (covers := decision.covers(call, run.memory)) is False:
            continue
        age = None if decision.at is None or call.step.start is None else call.step.start - decision.at
        is_own = _own(decision, call, run)
        if covers is None:
            fault = ("with hidden arguments, which cannot be matched to its approval", None)
        elif decision.granted is None:
            if uses.calls.get(decision.identity, call) is call:
                request = request or decision
            elif fault[1] is False:
                fault = ("with no approval of its own", False)
        elif not decision.granted:
            if fault[1] is not None and not request:
                fault = ("although its approval was denied", True)
            break
        elif max_age is not None and age is not None and age > max_age:
            fault = (f"with an approval {age:.0f}s old; max_age is {max_age:g}s", is_own)
        elif (standing := uses.standing(call, decision, offered, is_needed=is_needed)) is None:
            fault = ("with an approval that was already used", is_own)
        elif standing.later:  # a free approval would accuse nobody
            contested = contested or (decision, standing)
        else:
            uses.take(call, decision, standing)
            return None, True
    if contested:
        uses.take(call, *contested)
        return None, True
    if request and not fault[1]:
        uses.take(call, request, Standing())
        return "after a request for approval whose decision was not recorded", None
    return fault


def _own(decision: Decision, call: Call, run: Run) -> bool:
    """An approval on the call's own span is the one that it ran under, so no unseen one can excuse it."""
    span_id = None if decision.index is None else run.trajectory.steps[decision.index].span_id
    return span_id is not None and span_id == call.step.span_id
