"""Applies a policy's `denials`: results that only say that the call was not made."""

from msgspec.structs import replace

from otel_trajeval.model import Step, Trajectory
from otel_trajeval.policy.patterns import Pattern


def with_denials(run: Trajectory, denials: list[Pattern]) -> Trajectory:
    """A copy in which each such call is a denied request."""

    def read(step: Step) -> Step:
        could_be_one = step.kind == "tool_call" or (step.kind == "approval" and step.doubt)
        if not could_be_one or step.receipt is not None or step.is_cut is True:
            return step
        texts = [text.strip() for text in (step.output, step.error) if text]
        if not any(denial.is_all_of(text) for denial in denials for text in texts):
            return step
        return replace(step, kind="approval", decision="denied", error="denied", doubt=None)

    return replace(run, steps=[*map(read, run.steps)], history=[*map(read, run.history)])
