from collections.abc import Iterator

from otel_trajeval.checks.analysis.repeats import repeats
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, on_call
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Gap


@check("planning", "warn", needs=["arguments", "results"])
def backtracking(run: Run, settings: Settings) -> Iterator[Hit]:
    """After other calls, an agent went back to an earlier one and got the same result.

    Cannot see: a return whose result differs only in a timestamp.
    """
    places: dict[int, int] = {}
    for earlier, call in repeats(run.trajectory.steps, run.calls):
        places = places or {one.index: place for place, one in enumerate(run.calls)}
        results = [(one.step.output, one.step.error) for one in (earlier, call)]
        is_hidden = results[0] == (None, None) and Gap.RESULTS in run.trajectory.gaps
        if places[call.index] - places[earlier.index] > 1 and results[0] == results[1] and not is_hidden:
            yield on_call(call, f", going back to step {earlier.index}, and learned nothing new", after=[earlier])
