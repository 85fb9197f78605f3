from collections.abc import Iterator

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check, declares_writes
from otel_trajeval.checks.claims import Standing, claim_of, contest
from otel_trajeval.checks.hit import Hit, LateHit, on_call
from otel_trajeval.checks.ledger import LedgerUnavailable, Write
from otel_trajeval.checks.run import Run
from otel_trajeval.documents import Duration
from otel_trajeval.policy.globs import matches

_Firsts = dict[str, dict[bytes | None, tuple[Call, bool]]]  # by tool and arguments: a call, and whether in history


class DuplicateSettings(Settings, frozen=True):
    remember_for: Duration = Duration(24 * 3600)


@check(
    "state",
    "critical",
    needs=["arguments"],
    helped_by=["history"],
    applies=declares_writes,
    beforehand=True,
    only_with="write",
)
def duplicate_effect(run: Run, settings: DuplicateSettings) -> Iterator[Hit | LateHit | Write]:
    """The same write succeeded twice with equal arguments, and the calls shared no idempotency key or receipt.

    A repeat of a write in an earlier turn's messages is a `fail`, because a denied call looks like any other result
    there. If the runs have a conversation id, the ledger proves the repeat and it is `critical`. The finding goes to
    the later turn, even if that turn was checked first.

    Cannot see: a repeat in another conversation, or that the user wanted the write twice. Mark such a tool
    `repeatable`.
    """
    if not any(call.writes for call in run.calls):
        return
    firsts: _Firsts = {}
    by_follow_ups: dict[tuple[str, ...], set[str]] = {}  # the tools in `firsts`
    for in_history, calls in ((True, run.earlier_calls), (False, run.calls)):
        for call in calls:
            if not call.took_effect:
                continue
            # After its follow-up or its compensation, a write may be made anew.
            for follow_ups in [tools for tools in by_follow_ups if matches(call.tool, tools)]:
                for tool in by_follow_ups.pop(follow_ups):
                    del firsts[tool]
            if not call.writes or call.rule.repeatable:
                continue
            if not in_history and call.index >= run.first_judged:
                yield from _repeat(run, call, firsts.get(call.tool, {}), settings.remember_for)
            if call.certain:
                firsts.setdefault(call.tool, {})[call.key] = call, in_history
                by_follow_ups.setdefault(tuple(call.rule.followed_by), set()).add(call.tool)


def _repeat(
    run: Run, call: Call, firsts: dict[bytes | None, tuple[Call, bool]], seconds: float
) -> Iterator[Hit | LateHit | Write]:
    first, in_history = firsts.get(call.key, (None, False)) if call.key else (None, False)
    if first and not in_history:
        if not _is_one_effect(first, call):
            yield on_call(call, f", repeating a write that had succeeded at step {first.index}", after=[first])
        return
    standing, unavailable = Standing(), None
    try:
        standing = _among_turns(run, call, seconds)
    except LedgerUnavailable as error:
        unavailable = error
    if standing.write:
        yield standing.write
    if standing.later:
        rest = f", repeating a write that had succeeded in trace {run.trajectory.trace_id}"
        yield standing.later.blame(rest, call, in_same_conversation=True)
    if first and _is_one_effect(first, call):
        return
    alike = next(iter(firsts.values()), None) if call.key is None else firsts.get(None)
    if standing.earlier:
        yield on_call(call, f", repeating a write that had succeeded in trace {standing.earlier.culprit.trace_id}")
    # History shows no span attributes, so only the ledger knows whether such a key was shared.
    elif first and not standing.is_one_effect:
        unknown = bool(call.step.idempotency_key or call.step.receipt) and not first.idempotency_key
        yield on_call(call, ", repeating a write that an earlier turn shows", at_most="fail", unknown=unknown)
    elif unavailable:
        rest = f", and earlier turns cannot be checked: the ledger is unavailable: {unavailable}"
        yield on_call(call, rest, unknown=True)
    elif alike and not _is_one_effect(alike[0], call):
        yield on_call(call, " again, and hidden arguments leave open whether it was the same write", unknown=True)


def _is_one_effect(first: Call, second: Call) -> bool:
    pairs = ((first.idempotency_key, second.idempotency_key), (first.step.receipt, second.step.receipt))
    return any(one is not None and one == other for one, other in pairs)


def _among_turns(run: Run, call: Call, seconds: float) -> Standing:
    """Raises `LedgerUnavailable`."""
    memory = run.memory
    # The ledger cannot know that a write with a follow-up was undone since.
    if memory.of_conversation is None or call.key is None or not call.certain or call.rule.followed_by:
        return Standing()
    claim = claim_of(run, call, [memory.key(mark) for mark in (call.idempotency_key, call.step.receipt) if mark])
    # Recorded runs are checked all at once, so the ledger's own expiry says nothing of their age.
    return contest(run, memory.key("write", call.tool, call.key), claim, seconds, within=seconds)
