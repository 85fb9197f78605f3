"""Commands that run the service, or get ready to."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_trajeval.cli import options, render
from otel_trajeval.cli.options import PATH
from otel_trajeval.cli.recorded import print_json, service_settings
from otel_trajeval.cli.terminal import dim, printable, say
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from otel_trajeval.judges.estimate import Estimate

_config_file = click.option("--config", type=PATH, required=True, help="The configuration, in the Collector's YAML.")


@click.command(short_help="Receive OTLP, check every run, and judge a sample.")
@_config_file
def serve(config: Path) -> None:
    """Receive OTLP, check every run, judge a sample, and export the verdicts."""
    from otel_trajeval.service.config import load_config
    from otel_trajeval.service.server import serve as run

    loaded = load_config(config)
    _log_at(loaded.log_level)
    run(loaded)


@click.command()
@_config_file
def worker(config: Path) -> None:
    """Judge the runs in the Kafka queue, and export the verdicts. Start as many as you need."""
    from otel_trajeval.service.config import load_config
    from otel_trajeval.service.judging import work

    loaded = load_config(config, needs_pipelines=False).for_worker()
    if loaded.processor.queue.kafka and not (loaded.routes or loaded.scrape_endpoints):
        raise InputError(f"{config}: a worker needs a metrics or logs pipeline, or its verdicts would go nowhere")
    _log_at(loaded.log_level)
    work(loaded)


def _log_at(level: str) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("otel_trajeval").setLevel(level)
    # aiohttp logs a traceback for each malformed request.
    logging.getLogger("aiohttp.server").disabled = level != "DEBUG"


@click.command(short_help="Check a configuration, and start nothing.")
@_config_file
@click.option("--runs-per-day", type=click.IntRange(0), help="Estimate the judge's daily cost at this traffic.")
@click.option(
    "--like", type=PATH, multiple=True, metavar="FILE", help="Recorded runs of typical size, for that estimate."
)
@options.output_format
def validate(config: Path, runs_per_day: int | None, like: Sequence[Path], output: str) -> None:
    """Check the configuration, the policy and the goldens, and start nothing."""
    from otel_trajeval.queues.settings import require_clients
    from otel_trajeval.service.config import load_config

    if like and runs_per_day is None:
        raise InputError("--like needs --runs-per-day")
    loaded = load_config(config)
    settings, estimate = loaded.processor, None
    if settings.queue.redis:
        require_clients("queue.kafka" if settings.queue.kafka else "queue.redis")
    judge = settings.judging.build().name
    policy, goldens = loaded.evaluator.rulebook.version, len(loaded.evaluator.goldens.goldens)
    if runs_per_day is not None:
        from otel_trajeval.offline.costing import estimate_cost

        sampled = runs_per_day * settings.sampling.percentage / 100
        estimate = estimate_cost(settings.judging, loaded.evaluator, sampled, [*like], settings.storage)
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
        yield f"That is {estimate.tokens_a_run:,} tokens a run, {basis}."
    if estimate.tokens and flagged:
        yield "Failed runs are judged too (sampling.flagged), and come on top."
    if estimate.budget_share < 1:
        yield f"The budget covers {estimate.budget_share:.1%} of that, so the sample will be thinned."


@click.command(short_help="List the runs that could not be judged, or retry them.")
@_config_file
@click.option("--replay", is_flag=True, help="Move them back into the queue.")
@options.output_format
def dead_letters(config: Path, replay: bool, output: str) -> None:
    """List the runs that could not be judged, or send them to the judge again."""
    from otel_trajeval.service import dead_letters as letters

    settings = service_settings(config)
    if replay:
        count = letters.replay(settings)
        print_json({"replayed": count}) if output == "json" else say(f"Replayed {count}.")
        return
    found = letters.read(settings)
    for letter in found:
        if output == "json":
            print_json({"trace_id": letter.key, "reason": letter.reason, "size": len(letter.payload)})
        else:
            say(printable(f"{letter.key}  {letter.reason}"))
    if not found and output == "text":
        say("No dead letters.")


@click.command(short_help="See the service check recorded real runs.")
def demo() -> None:
    """Start the service, send it recorded real runs, and show their verdicts and metrics."""
    from otel_trajeval.demo.tour import run_demo

    tour = run_demo(lambda line: say(dim(line)))
    for title, run, verdict in tour.verdicts:
        say(f"\n{title}")
        say(
            "\n".join(
                render.tree_lines(run, verdict) if verdict.status == "fail" else render.verdict_lines(run, verdict)
            )
        )
    say(f"\nScraped from {tour.metrics_url}:")
    say("\n".join(f"  {line}" for line in tour.metrics))


COMMANDS = (serve, worker, validate, dead_letters, demo)
