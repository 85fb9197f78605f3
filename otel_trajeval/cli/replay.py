"""`trajeval replay`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP
from otel_trajeval.cli.terminal import print_json, progress_bar, say


@click.command(epilog=FILES_HELP)
@options.files
@click.option(
    "--endpoint", default="localhost:4317", help="Where to send the traces: host:port for gRPC, or an http(s) URL."
)
@click.option(
    "--protocol", type=click.Choice(["grpc", "http"]), help="By default, a URL uses http, unless its port is 4317."
)
@options.output_format
def replay(files: Sequence[Path], endpoint: str, protocol: Literal["grpc", "http"] | None, output: str) -> None:
    """Send recorded traces to an OTLP receiver."""
    import asyncio

    from otel_trajeval.recorded.replay import replay as send

    with progress_bar() as progress:
        sent = asyncio.run(send(files, endpoint, protocol, progress))
    if output == "json":
        print_json(sent)
    else:
        say(f"Sent {sent.spans} spans in {sent.requests} requests; the receiver rejected {sent.rejected}.")
