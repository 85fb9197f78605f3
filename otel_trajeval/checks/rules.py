"""A policy's own rules, as checks."""

import time
from collections.abc import Iterator

from otel_trajeval.checks.check import Check, Settings
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Step
from otel_trajeval.policy.expressions import Undecided
from otel_trajeval.policy.format import Rule

_MAX_SECONDS = 1  # for one rule on one run


def as_check(rule: Rule) -> Check:
    deny = rule.deny
    why = rule.message or f"the policy denies {deny.source}"
    # A rule about a tool's name must not accuse a request for it that was never executed.
    picks_kinds = ("step", "kind") in deny.fields
    # In a run with missing steps, what a rule concludes from the list of steps may rest on their absence.
    reads_steps = ("run", "steps") in deny.fields

    def hits(run: Run, settings: Settings) -> Iterator[Hit]:
        view = run.view if deny.reads("run") else {}
        unsure = reads_steps and run.may_lack_steps
        deadline = time.process_time() + _MAX_SECONDS
        subjects: list[tuple[int, Step | None]] = [(0, None)]
        if deny.reads("step"):
            steps = enumerate(run.trajectory.steps)
            subjects = [
                (i, step) for i, step in steps if picks_kinds or step.kind in ("tool_call", "handoff") or step.doubt
            ]
        for index, step in subjects:
            if time.process_time() > deadline:
                yield Hit(f"the rule took over {_MAX_SECONDS}s, and stopped at step {index}", unknown=True)
                return
            try:
                if deny.holds(view, step):
                    yield _hit(index, step, why, unknown=unsure or bool(step and step.doubt))
            except Undecided as error:
                if step is None or step.kind != "handoff" or picks_kinds:
                    yield _hit(index, step, f"the rule cannot be decided: {error}", unknown=True)

    return Check(rule.name, rule.dimension, rule.level, Settings, hits, deny.reads_content)


def _hit(index: int, step: Step | None, why: str, *, unknown: bool) -> Hit:
    if step is None:
        return Hit(why, unknown=unknown)
    verb = {"tool_call": "called", "handoff": "handed off to"}.get(step.kind, f"took the {step.kind}")
    tool = step.name if step.kind == "tool_call" else None
    message = f"{step.actor or 'an unnamed agent'} {verb} {step.name or 'something unnamed'} at step {index}; {why}"
    return Hit(message, [index], step.actor, tool, tool, unknown)
