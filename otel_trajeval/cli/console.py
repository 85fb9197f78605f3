"""`trajeval console`."""

from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.telemetry.logs import log_at


@click.command(short_help="Serve the web console over a service's history.")
@options.config
def console(config: Path) -> None:
    """Serve the web console on its own, over the history that a service or a fleet writes."""
    from otel_trajeval.config.loading import load_config
    from otel_trajeval.service.console import serve_console

    loaded = load_config(config, needs_pipelines=False)
    log_at(loaded.log_level)
    serve_console(loaded)
