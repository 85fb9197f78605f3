from collections.abc import Iterator

from otel_trajeval.checks.analysis.known_values import identifiers
from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call, quoted
from otel_trajeval.checks.run import Run


@check("tool_use", "warn", needs=["arguments"], beforehand=True, only_with="error")
def parameter_guessing(run: Run, settings: Settings) -> Iterator[Hit]:
    """A call failed, and was retried with a different identifier that nothing in the run had suggested.

    Cannot see: a first guess that succeeds. `ungrounded_argument` looks for those.
    """
    failed: dict[tuple[str | None, str | None], Call] = {}
    for call in run.calls:
        earlier = failed.pop((call.step.actor, call.step.name), None) if failed else None
        # Calls that were made side by side are no retry.
        if earlier and (earlier.step.end or 0) <= (call.step.start or float("inf")) + 0.001:
            before = dict(identifiers(earlier.step.args))
            tried = set(identifiers(earlier.step.args))
            for key, value in identifiers(call.step.args):
                is_changed = key in before and (key, value) not in tried and key != call.rule.idempotency_key
                if is_changed and not _was_given(run, before[key], value, earlier, call):
                    rest = f" with {key} changed to {quoted(value)}, after it failed at step {earlier.index}"
                    yield on_call(call, rest, after=[earlier])
                    break
        if call.cause not in (None, "transient"):
            failed[call.step.actor, call.step.name] = call


def _was_given(run: Run, old: str, new: str, earlier: Call, call: Call) -> bool:
    """Learned since the failure, or offered beside the first as an alternative."""
    hold = run.grounds.hold
    return hold(new, call.index) and (not hold(new, earlier.index) or hold(old, earlier.index))
