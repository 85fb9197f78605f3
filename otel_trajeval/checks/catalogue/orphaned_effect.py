from collections.abc import Iterator

from otel_trajeval.checks.check import Hit, Settings, any_tool, check, on_call
from otel_trajeval.checks.globs import matches
from otel_trajeval.checks.run import Run


@check("recovery", "fail", applies=any_tool(lambda rule: rule.followed_by))
def orphaned_effect(run: Run, settings: Settings) -> Iterator[Hit]:
    """A write was left without any of the follow-ups or compensations in its `followed_by`.

    Needs: `followed_by` on the tool. A paused run is not over, and gives no finding.
    Cannot see: a follow-up in a later turn, or whether the follow-up was for the same object.
    """
    if run.trajectory.paused:
        return
    later: dict[str, bool] = {}  # the tools that succeeded after a call, and whether for certain
    hits = []
    for call in reversed(run.calls):
        if not call.took_effect:
            continue
        if expected := call.rule.followed_by:
            found = [certain for tool, certain in later.items() if matches(tool, expected)]
            if not any(found):
                rest = f", and no successful {' or '.join(expected)} followed"
                hits.append(on_call(call, rest, unknown=bool(found) or run.may_lack_steps))
        later[call.tool] = later.get(call.tool, False) or call.certain
    yield from reversed(hits)
