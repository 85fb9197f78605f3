"""`trajeval demo`."""

import signal
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from otel_trajeval.cli.terminal import dim, say
from otel_trajeval.cli.text.changes import change_lines
from otel_trajeval.cli.text.runs import tree_lines, verdict_lines

if TYPE_CHECKING:
    from otel_trajeval.demo.tour import Tour


@click.command(short_help="Watch the service check recordings of real runs.")
@click.option(
    "--console", "stays_up", is_flag=True, help="Keep running afterwards, to show the runs in the web console."
)
def demo(stays_up: bool) -> None:
    """Start the service, send it recorded runs, and show their verdicts, a detected change and the metrics."""
    from otel_trajeval.demo.tour import run_demo

    with run_demo(lambda line: say(dim(line))) as tour:
        _print(tour)
        if stays_up:
            say(f"\nThe console is at {tour.service.addresses['Console']}/#/?period=30d until you press Ctrl-C.")
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                tour.service.process.wait()
        else:
            say(dim("\n`trajeval demo --console` stays up to show these runs in the browser."))


def _print(tour: "Tour") -> None:
    for title, run, verdict in tour.verdicts:
        say(f"\n{title}")
        say("\n".join(tree_lines(run, verdict) if verdict.status == "fail" else verdict_lines(run, verdict)))
    say("\nThe service noticed this by itself, although the policy has no rule about it:")
    say("\n".join(line for change in tour.changes for line in change_lines(change)))
    say(f"\nScraped from {tour.metrics_url}:")
    say("\n".join(f"  {line}" for line in tour.metrics))
