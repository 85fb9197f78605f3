"""A policy's own rules, as checks."""

import time
from collections.abc import Iterator

from otel_trajeval.checks.check import Check, Settings
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Step
from otel_trajeval.policy.expressions import Expression, Undecided
from otel_trajeval.policy.format import Rule
from otel_trajeval.policy.views import as_tool_call

_MAX_SECONDS = 1  # for one rule on one run


def as_check(rule: Rule) -> Check:
    deny = rule.deny
    why = rule.message or f"the policy denies {deny.source}"
    # A rule about a tool's name must not accuse a request for it that was never executed.
    picks_kinds = ("step", "kind") in deny.fields
    # In a run with missing steps, what a rule concludes from the list of steps may rest on their absence.
    reads_steps = not deny.fields.isdisjoint({("run", "steps"), ("run", "")})

    def hits(run: Run, settings: Settings) -> Iterator[Hit]:
        view = run.view_for(deny)
        unsure = reads_steps and run.may_lack_steps
        # Only CPU time counts, but that clock is slow to read, so the other says when it is worth reading.
        deadline, earliest = time.process_time() + _MAX_SECONDS, time.monotonic() + _MAX_SECONDS
        denied = None
        for index, step, is_certain in _subjects(run, deny, picks_kinds) if deny.is_about_a_step else [(0, None, True)]:
            if time.monotonic() > earliest and time.process_time() > deadline:
                yield Hit(f"the rule took over {_MAX_SECONDS}s, and stopped at step {index}", unknown=True)
                return
            try:
                if index != denied and deny.holds(view, step, index):
                    denied = index
                    yield _hit(index, step, why, unknown=unsure or not is_certain)
            except Undecided as error:
                if step is None or step.kind != "handoff" or picks_kinds:
                    yield _hit(index, step, f"the rule cannot be decided: {error}", unknown=True)

    beforehand = deny.is_about_a_step and deny.beforehand
    return Check(rule.name, rule.dimension, rule.level, Settings, hits, deny.reads_content, beforehand=beforehand)


def _subjects(run: Run, deny: Expression, picks_kinds: bool) -> Iterator[tuple[int, Step | None, bool]]:
    """Each with whether it is certain. A handoff through a tool that the policy knows is also a call of that tool."""
    calls = {call.index: call for call in run.judged}
    for index, step in enumerate(run.trajectory.steps[run.first_judged :], run.first_judged):
        call = calls.get(index)
        if step.kind == "retrieval" and "retrieval" not in deny.kinds:
            continue
        if picks_kinds or call or step.kind == "handoff":
            yield index, step, call.certain if call else not step.doubt
        if step.kind == "handoff" and (call or step.via in run.agent_tools_in(deny)):
            yield index, as_tool_call(step), not step.doubt


def _hit(index: int, step: Step | None, why: str, *, unknown: bool) -> Hit:
    if step is None:
        return Hit(why, unknown=unknown)
    verb = {"tool_call": "called", "handoff": "handed off to"}.get(step.kind, f"took the {step.kind}")
    tool = step.name if step.kind == "tool_call" else None
    message = f"{step.actor or 'an unnamed agent'} {verb} {step.name or 'something unnamed'} at step {index}; {why}"
    return Hit(message, [index], step.actor, tool, tool, unknown)
