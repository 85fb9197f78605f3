from collections.abc import Iterator

from otel_trajeval.checks.analysis.repeats import repeats
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run


@check("planning", "warn", needs=["arguments"])
def redundant_call(run: Run, settings: Settings) -> Iterator[Hit]:
    """One agent made the same call twice, with no write, user message or transient error between.

    Declare writes, so that reading again after one is excused.

    Cannot see: two different calls that fetch the same thing.
    """
    for earlier, call in repeats(run.trajectory.steps, run.calls):
        yield on_call(call, f" with the same arguments as at step {earlier.index}", after=[earlier])
