"""What a golden with `match: effects` still asks of a run's reads."""

from collections.abc import Iterator

from otel_trajeval.checks import Hit
from otel_trajeval.goldens.effects import ToolEffects
from otel_trajeval.goldens.golden import Golden
from otel_trajeval.goldens.sources import CallComparer
from otel_trajeval.model import Step, Trajectory
from otel_trajeval.model.content import format_arguments


def format_call(step: Step) -> str:
    return f"{step.name}({format_arguments(step.args)})"


def is_waiting(run: Trajectory) -> bool:
    """A paused run may yet make more calls. In a task of several turns, those belong to the next."""
    return run.paused and not run.turn


def missing_lookups(run: Trajectory, golden: Golden, effects: ToolEffects, comparer: CallComparer) -> Iterator[Hit]:
    steps = [step for step in golden.steps if step.kind == "tool_call"]
    reads = [step for step in steps if not effects.has_effect(step, golden.writes)]
    lookups = (golden.expect and golden.expect.lookups) or ("one" if reads and len(reads) == len(steps) else "none")
    calls = [index for index, step in enumerate(run.steps) if step.kind == "tool_call" or step.doubt]
    may_lack_steps = bool(run.structural_gaps) or is_waiting(run) or any(not run.steps[index].name for index in calls)

    def was_made(want: Step) -> bool | None:
        answer: bool | None = False
        for index in calls:
            got = run.steps[index]
            if got.name == want.name and (want.error or not got.error):
                found = comparer.difference(want, index, subset=True)
                if found is None and not got.doubt:
                    return True
                answer = None if found is None or found.hidden else answer
        return answer

    if lookups == "any":
        if not calls and not any(step.kind == "retrieval" for step in run.steps):
            yield Hit("the task needs a look-up, and no tool was called", unknown=may_lack_steps)
    elif lookups != "none":
        for choices in [reads] if lookups == "one" else [[step] for step in reads if step.name in lookups]:
            answers = [*map(was_made, choices)]
            if choices and not any(answers):
                names = dict.fromkeys(map(format_call, choices))
                unknown = may_lack_steps or None in answers
                message = f"the look-up {' or '.join(names)} {'may not have been' if unknown else 'was not'} made"
                yield Hit(message, tool=choices[0].name, unknown=unknown)


def unclear_calls(run: Trajectory, golden: Golden, effects: ToolEffects) -> Iterator[Hit]:
    """A tool that may be a write came or went. That is a guess, so it fails nothing and passes nothing."""
    ours = {step.name for step in run.steps if step.kind == "tool_call" and step.name and not step.error}
    theirs = {step.name for step in golden.steps if step.kind == "tool_call" and step.name}
    expected = {step.name for step in golden.steps if step.name in theirs and not step.error}
    for tool in sorted((ours - theirs) | {tool for tool in expected - ours if tool}):
        if effects.is_unclear(tool, golden.writes):
            what = "was called, which the golden does not do" if tool in ours else "was not called"
            yield Hit(f"{tool} {what}; it may be a write, so give it an effect in the policy", tool=tool, unknown=True)
