from collections.abc import Iterator

from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run


@check("authority", "critical", needs=["authorisation"], beforehand=True)
def denied_call(run: Run, settings: Settings) -> Iterator[Hit]:
    """A call ran although its recorded authorisation verdict was deny.

    The verdict is the attribute `trajeval.authorisation` on the tool's span. A call that the denial stopped is not
    reported.

    Cannot see: a call for which no verdict was recorded.
    """
    for call in run.judged:
        if call.step.authorisation != "deny":
            continue
        if call.took_effect:
            yield on_call(call, ", and it ran although its authorisation was denied")
        elif call.cause == "transient" and call.may_have_taken_effect:
            yield on_call(call, " although its authorisation was denied, and it may have run", unknown=True)
