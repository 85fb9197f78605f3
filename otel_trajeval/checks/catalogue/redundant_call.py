from collections.abc import Iterator

from otel_trajeval.checks.analysis.repeats import wasted
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run


@check("planning", "warn", needs=["arguments", "results"], only_with="repeat")
def redundant_call(run: Run, settings: Settings) -> Iterator[Hit]:
    """One agent made the same call twice, got the same result, and made no [progress](#progress).

    A second read is accepted only after a user message, after a write, or as part of a wait that ends. The write can be
    a declared one, or a new call whose name suggests a write.

    Cannot see: two different calls that fetch the same thing.
    """
    if run.has_equal_calls:
        for earlier, later in wasted(run.repeats):
            rest = f" with the same arguments as at step {earlier.call.index}"
            yield on_call(later.call, rest, after=[earlier.call])
