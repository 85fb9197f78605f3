"""`trajeval serve`."""

from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.telemetry.logs import log_at


@click.command(short_help="Receive OTLP, check every run, and judge a sample.")
@options.config
def serve(config: Path) -> None:
    """Receive OTLP, check every run, judge a sample, and export the verdicts."""
    from otel_trajeval.config.loading import load_config
    from otel_trajeval.service.server import serve as run

    loaded = load_config(config)
    log_at(loaded.log_level)
    run(loaded)
