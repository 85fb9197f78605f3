from collections.abc import Iterator
from itertools import islice

from otel_trajeval.checks.analysis.known_values import identifiers
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call, quoted
from otel_trajeval.checks.run import Run
from otel_trajeval.model.content import holds_mask

_MAX_HITS = 20  # each costs a scan of the whole run


@check("tool_use", "warn", needs=["arguments", "results", "messages"], beforehand=True)
def ungrounded_argument(run: Run, settings: Settings) -> Iterator[Hit]:
    """An identifier in a call did not come from a user message, an instruction, a tool definition or an earlier result.

    If any message or result is hidden, the check reports nothing.

    Cannot see: that the model derived an identifier correctly, or took it from an image.
    """
    hits = (
        on_call(call, f" with {key} {quoted(value)}, which no message, instruction or result had given")
        for call in run.judged
        for key, value in identifiers(call.step.args)
        if len(value) > 2
        and key != call.rule.idempotency_key
        and run.grounds.are_whole
        and not run.grounds.hold(value, call.index)
        and value not in (call.step.schema or "")
        and not holds_mask(value)
    )
    return islice(hits, _MAX_HITS)
