"""Commands that run the service, or get ready to."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from otel_trajeval.cli import render
from otel_trajeval.cli.recorded import Format, print_json
from otel_trajeval.cli.terminal import dim, say

ConfigFile = Annotated[Path, typer.Option("--config", help="The configuration, in the Collector's YAML.")]


def serve(config: ConfigFile) -> None:
    """Receive OTLP, check every run, judge a sample, and export the verdicts."""
    from otel_trajeval.service.config import load_config
    from otel_trajeval.service.server import serve as run

    loaded = load_config(config)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", force=True)
    logging.getLogger("otel_trajeval").setLevel(loaded.log_level)
    # aiohttp logs a traceback for each malformed request.
    logging.getLogger("aiohttp.server").disabled = loaded.log_level != "DEBUG"
    run(loaded)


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


COMMANDS = (serve, validate, demo)
