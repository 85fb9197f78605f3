"""Commands that run the service, or get ready to."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from otel_trajeval.cli import render
from otel_trajeval.cli.recorded import Format, print_json
from otel_trajeval.cli.terminal import dim, printable, say
from otel_trajeval.model import InputError

ConfigFile = Annotated[Path, typer.Option("--config", help="The configuration, in the Collector's YAML.")]


def serve(config: ConfigFile) -> None:
    """Receive OTLP, check every run, judge a sample, and export the verdicts."""
    from otel_trajeval.service.config import load_config
    from otel_trajeval.service.server import serve as run

    loaded = load_config(config)
    _log_at(loaded.log_level)
    run(loaded)


def worker(config: ConfigFile) -> None:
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


def validate(config: ConfigFile, output: Format = "text") -> None:
    """Check the configuration, the policy and the goldens, and start nothing."""
    from otel_trajeval.service.config import load_config

    loaded = load_config(config)
    judge = loaded.processor.judging.build().name
    policy, goldens = loaded.evaluator.rulebook.version, len(loaded.evaluator.goldens.goldens)
    if output == "json":
        print_json({"valid": True, "policy": policy, "goldens": goldens, "judge": judge})
    else:
        policy = f"policy {policy}" if loaded.processor.policy else "no policy"
        say(f"{config} is valid: {policy}, {goldens} goldens, judge {judge}.")


def dead_letters(
    config: ConfigFile,
    replay: Annotated[bool, typer.Option("--replay", help="Move them back into the queue.")] = False,
    output: Format = "text",
) -> None:
    """List the runs that could not be judged, or send them to the judge again."""
    from otel_trajeval.service import dead_letters as letters
    from otel_trajeval.service.config import load_config

    settings = load_config(config, needs_pipelines=False).processor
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
