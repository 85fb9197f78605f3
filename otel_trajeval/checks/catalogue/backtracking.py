from collections.abc import Iterator

from otel_trajeval.checks.analysis.repeats import wasted
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run


@check("planning", "warn", needs=["arguments", "results"], only_with="repeat")
def backtracking(run: Run, settings: Settings) -> Iterator[Hit]:
    """After other calls, an agent repeated an earlier call and got the same result.

    It has the same exceptions as `redundant_call`.

    Cannot see: a return to the same thing with different arguments.
    """
    if len(run.calls) > 2 and run.has_equal_calls:
        for earlier, later in wasted(run.repeats):
            if later.place - earlier.place > 1:
                rest = f", going back to step {earlier.call.index}, and learned nothing new"
                yield on_call(later.call, rest, after=[earlier.call])
