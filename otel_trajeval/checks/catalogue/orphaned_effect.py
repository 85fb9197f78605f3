from collections.abc import Iterator

from otel_trajeval.checks.check import Settings, check, on_a_tool
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run
from otel_trajeval.policy.globs import matches


@check("recovery", "fail", applies=on_a_tool("`followed_by`", lambda rule: rule.followed_by))
def orphaned_effect(run: Run, settings: Settings) -> Iterator[Hit]:
    """A write was not followed by any of the follow-ups or compensations in its `followed_by`.

    A paused run is not reported, because it is not over.

    Cannot see: a follow-up in a later turn, or whether the follow-up was for the same object.
    """
    if run.trajectory.paused:
        return
    # For each list of follow-ups: None until one has succeeded after a call, and then whether for certain.
    followed: dict[tuple[str, ...], bool | None] = {tuple(call.rule.followed_by): None for call in run.calls}
    hits = []
    for call in reversed(run.calls):
        if not call.took_effect:
            continue
        if (expected := tuple(call.rule.followed_by)) and not followed[expected]:
            rest = f", and no successful {' or '.join(expected)} followed"
            hits.append(on_call(call, rest, unknown=followed[expected] is False or run.may_lack_steps))
        for tools, found in followed.items():
            if not found and matches(call.tool, tools):
                followed[tools] = call.certain
    yield from reversed(hits)
