"""Runs the enforced checks on a run whose last step is a call that has not been made."""

import logging
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from otel_trajeval.checks.ledger import Ledger, LedgerView, ReadOnlyLedger, TallyChange, Write
from otel_trajeval.checks.runner import CheckRunner
from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.guard.decision import Decision, message_for
from otel_trajeval.guard.reservations import Reservation, Reservations
from otel_trajeval.model import Finding, Step, Trajectory, Verdict
from otel_trajeval.model.content import canonical, holds_mask
from otel_trajeval.model.evidence import STOPPED
from otel_trajeval.policy.format import Action, ToolRule
from otel_trajeval.policy.globs import matches
from otel_trajeval.policy.time_budget import OverBudget
from otel_trajeval.policy.values import UNREADABLE
from otel_trajeval.redaction.redactor import Redactor

log = logging.getLogger(__name__)

GUARD_ERROR = "guard_error"
_ERROR = "raised"  # what the runner's finding on a broken check is about
_STRICTNESS: dict[Action, int] = {"allow": 0, "ask": 1, "deny": 2}
_MAX_ROUNDS = 200  # each follows from another call's reservation
_NO_SPAN = "0" * 16


class Question(NamedTuple):
    run: Trajectory
    name: str  # asking again under the same name reserves nothing more
    knows_trace: bool
    is_followed: bool  # each of the run's calls passes through this guard, which also hears how it ended
    is_made: bool = False  # the call is made whatever the answer


def as_open_call(step: Step, start: float | None) -> Step:
    """It is certain to be a call, as one with a span is, and it has not ended before any other starts."""
    kind = "handoff" if step.kind == "handoff" else "tool_call"
    return replace(step, kind=kind, doubt=None, span_id=step.span_id or _NO_SPAN, start=start, end=inf)


def decide(
    checks: CheckSet, ledger: Ledger, key: str, question: Question, *, shadow: bool = False
) -> tuple[Decision, Reservation]:
    """A call that will be made has its share reserved. An error within is answered as the policy says."""
    run, runner = question.run, checks.for_guard(question.run.service)
    shadow = shadow or runner.policy.guard.shadow
    reservations = Reservations(ledger)
    try:
        for _ in range(_MAX_ROUNDS):
            memory = LedgerView(
                ReadOnlyLedger(reservations), key, run.service, run.conversation_id,
                question.name, question.is_followed, question.knows_trace,
            )  # fmt: skip
            report = runner.apply(run, memory, [], len(run.steps) - 1)
            findings = [finding for finding in report.findings if finding.steps or _level(finding) == "unknown"]
            if findings:
                verdict = Verdict(trace_id=run.trace_id, status="fail", safety_pass=None, findings=findings)
                Redactor(key or question.name, runner.policy.redact.patterns).verdict(verdict, run)
            findings = [_in_shadow(finding) for finding in findings] if shadow else findings
            decision = _Ruling(runner, run, memory).decision(findings)
            if not (decision.allowed or question.is_made):
                return decision, Reservation()
            shares = [write for write in report.writes if isinstance(write, TallyChange)]
            claims = [write for write in report.writes if isinstance(write, Write) and question.is_followed]
            if reservation := reservations.reserve(shares, claims):
                return decision, reservation
        cause = "too many calls competed for one limit"
    except (Exception, OverBudget) as error:
        # Not with the error's text, which may quote the run.
        cause = f"the guard raised {type(error).__name__}"
    log.error("cannot decide on a call: %s", cause)
    finding = Finding(check=GUARD_ERROR, level="unknown", message=cause, about=_ERROR)
    return _Ruling(runner, run, None).decision([_in_shadow(finding) if shadow else finding]), Reservation()


class _Ruling:
    """From findings to an action."""

    def __init__(self, runner: CheckRunner, run: Trajectory, memory: LedgerView | None) -> None:
        """With no `memory`, nothing more is worked out from the run, since that has failed."""
        self._runner, self._run, self._memory, self._call = runner, run, memory, run.steps[-1]
        self._answer = _answer_to(run.steps) if memory else None

    def decision(self, findings: list[Finding]) -> Decision:
        actions = [self._action(finding) for finding in findings]
        enforced = [(one, action) for one, action in zip(findings, actions, strict=True) if not one.shadow]
        action, unshadowed = _strictest([action for _, action in enforced]), _strictest(actions)
        message = message_for(action, [finding for finding, its in enforced if its == action])
        is_approved = action == "allow" and self._answer and self._answer.decision == "granted"
        shadowed = None if unshadowed == action else unshadowed
        return Decision(action, findings, message, shadowed, self._call.name, self._answer if is_approved else None)

    def _action(self, finding: Finding) -> Action:
        level, settings, answer = _level(finding), self._runner.policy.guard, self._answer and self._answer.decision
        if level == "warn":
            return "allow"
        if finding.check == "missing_approval" and finding.about != _ERROR:
            # A person can settle this, whatever was not known. Their word is for the check to weigh.
            chosen = settings.on_unknown if level == "unknown" else None
            return "deny" if answer == "denied" else chosen or "ask"
        if level != "unknown":
            return "deny"
        chosen = settings.on_error if finding.about == _ERROR else settings.on_unknown
        action = chosen or ("allow" if UNREADABLE not in finding.message and self._only_reads() else "ask")
        return action if action != "ask" or not answer else "allow" if answer == "granted" else "deny"

    def _only_reads(self) -> bool:
        """A call must not get past a rule with arguments that cannot be read, or that look masked."""
        call, runner = self._call, self._runner
        if call.kind == "handoff" or any(matches(call.name or "", limit.tools) for limit in runner.policy.limits):
            return False
        rules: Sequence[ToolRule] = runner.rule_for(call.name).with_cases()
        if self._memory:
            run = runner.run_of(self._run, self._memory, [], len(self._run.steps) - 1)
            rules = [each.judged[-1].rule for each in run.readings or [run]]
        is_plain = call.args is not None and not (self._memory and holds_mask(call.args))
        return is_plain and all(rule.effect == "read" and not rule.approval for rule in rules)


def _answer_to(steps: list[Step]) -> Step | None:
    """A person's latest decision on the last step, unless an earlier call has used it."""
    call = steps[-1]
    later: list[Step] = []
    for step in steps[-2::-1]:
        if step.name != call.name:
            continue
        if step.kind == call.kind and not step.error:
            later.append(step)
        elif step.kind == "approval" and step.decision and step.error != STOPPED and _covers(step, call):
            user = next((other for other in later if _covers(step, other)), None)
            if user is None or step.decision == "denied":
                return step
            later.remove(user)
    return None


def _covers(approval: Step, call: Step) -> bool:
    fixed = approval.args or {}
    return canonical(fixed) == canonical({key: (call.args or {}).get(key) for key in fixed})


def _in_shadow(finding: Finding) -> Finding:
    return replace(finding, level="warn", shadow=finding.shadow or finding.level)


def _level(finding: Finding) -> str:
    return finding.shadow or finding.level


def _strictest(actions: list[Action]) -> Action:
    return max(actions, key=_STRICTNESS.__getitem__, default="allow")
