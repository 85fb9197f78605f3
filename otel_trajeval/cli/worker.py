"""`trajeval worker`."""

from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.model import InputError
from otel_trajeval.telemetry.logs import log_at


@click.command()
@options.config
def worker(config: Path) -> None:
    """Judge the runs in the Kafka queue, and export the verdicts. Start as many as you need."""
    from otel_trajeval.config.loading import load_config
    from otel_trajeval.service.worker.startup import work

    loaded = load_config(config, needs_pipelines=False).for_worker()
    if loaded.processor.queue.kafka and not (loaded.routes or loaded.scrape_endpoints):
        raise InputError(f"{config}: a worker needs a metrics or logs pipeline, or its verdicts would go nowhere")
    log_at(loaded.log_level)
    work(loaded)
