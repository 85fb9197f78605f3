from collections.abc import Iterator

from otel_trajeval.checks.check import Hit, Settings, check
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Gap


@check("planning", "fail")
def budget_exceeded(run: Run, settings: Settings) -> Iterator[Hit]:
    """The run used more tokens, steps or time than its budget."""
    budgets, trajectory = run.policy.budgets, run.trajectory
    if budgets.tokens is not None:
        tokens = trajectory.total_tokens or 0
        if tokens > budgets.tokens:
            yield Hit(f"the run used {tokens:,} tokens; its budget is {budgets.tokens:,}", flag="tokens")
        elif Gap.TOKENS in trajectory.gaps:
            yield Hit("token usage was not recorded for every model call", flag="tokens", unknown=True)
    if budgets.steps is not None and trajectory.step_count > budgets.steps:
        yield Hit(f"the run took {trajectory.step_count} steps; its budget is {budgets.steps}", flag="steps")
    if budgets.duration is not None:
        if trajectory.total_latency_ms is None:
            yield Hit("the run's duration was not recorded", flag="duration", unknown=True)
        elif (seconds := trajectory.total_latency_ms / 1000) > budgets.duration:
            yield Hit(f"the run took {seconds:g}s; its budget is {budgets.duration:g}s", flag="duration")
