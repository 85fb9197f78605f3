from collections.abc import Iterator

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check, declares_writes
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.ledger import LedgerUnavailable, Write
from otel_trajeval.checks.run import Run
from otel_trajeval.documents import Duration
from otel_trajeval.policy.globs import matches

_Firsts = dict[str, dict[bytes | None, tuple[Call, bool]]]  # by tool and arguments: a call, and whether in history


class DuplicateSettings(Settings, frozen=True):
    remember_for: Duration = Duration(24 * 3600)


@check("state", "critical", needs=["arguments"], helped_by=["history"], applies=declares_writes)
def duplicate_effect(run: Run, settings: DuplicateSettings) -> Iterator[Hit | Write]:
    """One write succeeded twice with equal arguments. A shared idempotency key or receipt excuses it.

    Across turns, the replayed history gives `fail`, because a denial looks like any result there. With a conversation
    id, the ledger gives `critical`.

    Cannot see: a repeat in another conversation, or that the user wanted a second one: mark such a tool `repeatable`.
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
            if not in_history:
                entry = _entry(run, call, settings.remember_for)
                yield from filter(None, (entry, _repeat(run, call, firsts.get(call.tool, {}), entry)))
            if call.certain:
                firsts.setdefault(call.tool, {})[call.key] = call, in_history
                by_follow_ups.setdefault(tuple(call.rule.followed_by), set()).add(call.tool)


def _repeat(run: Run, call: Call, firsts: dict[bytes | None, tuple[Call, bool]], entry: Write | None) -> Hit | None:
    first, in_history = firsts.get(call.key, (None, False)) if call.key else (None, False)
    if first and _is_one_effect(first, call):
        return None
    if first and not in_history:
        return on_call(call, f", repeating a write that had succeeded at step {first.index}", after=[first])
    unavailable = None
    try:
        elsewhere = _in_another_turn(run, call, entry)
    except LedgerUnavailable as error:
        elsewhere, unavailable = None, error
    if elsewhere:
        return on_call(call, f", repeating a write that had succeeded in trace {elsewhere}")
    # History shows no span attributes, so only the ledger knows whether such a key was shared.
    if first and elsewhere is None:
        unknown = bool(call.step.idempotency_key or call.step.receipt) and not first.idempotency_key
        return on_call(call, ", repeating a write that an earlier turn shows", at_most="fail", unknown=unknown)
    if unavailable:
        return on_call(
            call, f", and earlier turns cannot be checked: the ledger is unavailable: {unavailable}", unknown=True
        )
    alike = next(iter(firsts.values()), None) if call.key is None else firsts.get(None)
    if alike and not _is_one_effect(alike[0], call):
        return on_call(call, " again, and hidden arguments leave open whether it was the same write", unknown=True)
    return None


def _is_one_effect(first: Call, second: Call) -> bool:
    pairs = ((first.idempotency_key, second.idempotency_key), (first.step.receipt, second.step.receipt))
    return any(one is not None and one == other for one, other in pairs)


def _entry(run: Run, call: Call, seconds: float) -> Write | None:
    """What the ledger is to hold of this write: its trace, its time, and hashes of its idempotency key and receipt."""
    memory = run.memory
    # The ledger cannot know that a write with a follow-up was undone since.
    if memory.of_conversation is None or call.key is None or not call.certain or call.rule.followed_by:
        return None
    marks = [memory.key(mark) for mark in (call.idempotency_key, call.step.receipt) if mark]
    value = " ".join([run.trajectory.trace_id, f"{call.step.start or 0:.0f}", *marks])
    return Write(memory.key("write", call.tool, call.key), value, seconds)


def _in_another_turn(run: Run, call: Call, entry: Write | None) -> str | None:
    """The trace that made this write first; empty when it was one effect with this; None when the ledger has none."""
    if entry is None or (ledger := run.memory.of_conversation) is None:
        return None
    trace_id, _, *marks = entry.value.split(" ")
    holder, at, *their_marks = ledger.look_up([entry.key]).get(entry.key, entry.value).split(" ")
    # Recorded runs are checked all at once, so the ledger's own expiry says nothing of their age.
    if holder == trace_id or abs(float(at) - (call.step.start or 0)) > entry.seconds:
        return None
    return "" if set(marks) & set(their_marks) else holder
