"""`trajeval validate`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import PATH
from otel_trajeval.cli.terminal import print_json, say
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from otel_trajeval.judges.estimate import Estimate


@click.command(short_help="Check a configuration without starting the service.")
@options.config
@click.option(
    "--runs-per-day", type=click.IntRange(0), help="Estimate the judge's daily cost for this many runs per day."
)
@click.option(
    "--like", type=PATH, multiple=True, metavar="FILE", help="Base that estimate on the size of these recorded runs."
)
@options.output_format
def validate(config: Path, runs_per_day: int | None, like: Sequence[Path], output: str) -> None:
    """Check the configuration, the policy and the goldens without starting the service."""
    from otel_trajeval.config.loading import load_config
    from otel_trajeval.judges.building import build_judge
    from otel_trajeval.queues.settings import require_clients

    if like and runs_per_day is None:
        raise InputError("--like needs --runs-per-day")
    loaded = load_config(config)
    settings, estimate = loaded.processor, None
    if settings.judging.provider == "reference":
        options.refuse("--like", because="the reference judge uses no tokens, whatever the size of a run")
    if settings.queue.redis:
        require_clients("queue.kafka" if settings.queue.kafka else "queue.redis")
    judge = build_judge(settings.judging).name
    policy, goldens = loaded.evaluator.policy.version, len(loaded.evaluator.goldens.goldens)
    if runs_per_day is not None:
        from otel_trajeval.judges.estimate import estimate_cost
        from otel_trajeval.recorded.recent import has_run, recent_runs
        from otel_trajeval.recorded.runs import check_runs

        sampled = runs_per_day * settings.sampling.percentage / 100
        kept = recent_runs(settings, only_sampled=True) if has_run(settings) else iter(())
        examples = check_runs(like, loaded.evaluator) if like else kept
        estimate = estimate_cost(settings.judging, loaded.evaluator, sampled, examples)
    if output == "json":
        facts = {"valid": True, "policy": policy, "goldens": goldens, "judge": judge}
        print_json(facts | {"daily": estimate} if estimate else facts)
        return
    policy = f"policy {policy}" if settings.policy else "no policy"
    say(f"{config} is valid: {policy}, {goldens} goldens, judge {judge}.")
    if estimate:
        say("\n".join(_estimate_lines(estimate, flagged=settings.sampling.flagged)))


def _estimate_lines(estimate: "Estimate", *, flagged: bool) -> Iterator[str]:
    cost = "; set judge.price to see the cost" if estimate.cost is None else f", and a cost of {estimate.cost:,.2f}"
    yield f"A day: {estimate.judged_runs:,} sampled runs, about {estimate.tokens:,} tokens{cost}."
    if estimate.tokens:
        measured = f"from the length of {estimate.measured_runs} runs' prompts"
        basis = measured if estimate.measured_runs else "assumed; give --like FILE to measure your own runs"
        yield f"That is {estimate.tokens_per_run:,} tokens per run, {basis}."
    if estimate.tokens and flagged:
        yield "Failed runs are judged too (sampling.flagged), which costs extra."
    if estimate.budget_share < 1:
        yield f"The budget covers {estimate.budget_share:.1%} of that, so fewer runs will be sampled."
