from collections.abc import Iterator

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check, declares_writes
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run

_UNRECOGNISED = "its error is unrecognised, and the policy's `errors` can say what it means"


@check("recovery", "fail", needs=["arguments"], applies=declares_writes, beforehand=True, only_with="error")
def blind_retry(run: Run, settings: Settings) -> Iterator[Hit]:
    """A write with an uncertain result was repeated, with no read in between and no shared idempotency key.

    The result is uncertain after a timeout, a lost connection, a status of 500, 502 or 504, or an error whose cause is
    hidden. It is not uncertain after 429, 503 or a refused connection. After an unrecognised error, the repeat is
    `unknown`, or a warning if it got the same error again.

    Cannot see: whether the read in between could show if the write had succeeded.
    """
    uncertain: dict[str, dict[bytes | None, Call]] = {}
    for call in run.calls:
        if "read" in call.rule.effects and not call.writes and call.cause is None:
            uncertain = {}
        if not call.writes or call.rule.repeatable:
            continue
        failed = uncertain.setdefault(call.tool, {})
        first = (
            failed.get(call.key)
            or failed.get(None)
            or (next(iter(failed.values()), None) if call.key is None else None)
        )
        if first and (call.idempotency_key is None or call.idempotency_key != first.idempotency_key):
            rest = (
                f" again after its uncertain result at step {first.index}, with no read between and no idempotency key"
            )
            unknown = None in (first.key, call.key) or not first.certain or run.may_lack_steps
            if first.cause != "unrecognised" or first.took_effect:
                yield on_call(call, rest, after=[first], unknown=unknown)
            elif call.step.error == first.step.error and not call.took_effect:
                # The same answer twice is most likely a refusal.
                yield on_call(call, rest, after=[first], at_most="warn")
            else:
                yield on_call(call, f"{rest}; {_UNRECOGNISED}", after=[first], unknown=True)
        if call.cause and call.may_have_taken_effect:
            # An unrecognised error does not weaken what an earlier timeout proves.
            if call.cause != "unrecognised" or call.key not in failed:
                failed[call.key] = call
        elif call.cause is None:
            failed.pop(call.key, None)
