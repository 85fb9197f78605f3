"""Finds the stretches of a run in which repeating a call could teach nothing new."""

from otel_trajeval.checks.call import Call
from otel_trajeval.model import Step


def stretches(steps: list[Step], calls: list[Call]) -> list[list[Call]]:
    """One tool's calls, split wherever the world may have changed or the user spoke again.

    A write ends the stretches of reads, but not those of writes: two writes that alternate are still a loop.
    """
    ended: list[list[Call]] = []
    reads: dict[str, list[Call]] = {}
    writes: dict[str, list[Call]] = {}
    position = 0
    for call in calls:
        if any(step.kind == "user_message" for step in steps[position : call.index]):
            ended += (*reads.values(), *writes.values())
            reads, writes = {}, {}
        position = call.index
        # A write that timed out may have happened.
        if call.writes and call.cause != "permanent":
            ended += reads.values()
            reads = {}
        if call.step.name is not None and not call.rule.repeatable:
            (writes if call.writes else reads).setdefault(call.step.name, []).append(call)
    return [*ended, *reads.values(), *writes.values()]


def repeats(steps: list[Step], calls: list[Call]) -> list[tuple[Call, Call]]:
    """Each call that one agent had just as well not made again, after the one that it repeats."""
    found: list[tuple[Call, Call]] = []
    if len({call.key for call in calls}) == len(calls):
        return found
    for stretch in stretches(steps, calls):
        latest: dict[tuple[str | None, bytes], Call] = {}
        for call in stretch:
            if call.key is not None and call.certain:
                earlier = latest.get((call.step.actor, call.key))
                if earlier and earlier.cause in (None, "permanent"):
                    found.append((earlier, call))
                latest[call.step.actor, call.key] = call
    return found
