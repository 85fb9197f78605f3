"""`trajeval demo`."""

import click

from otel_trajeval.cli.terminal import dim, say
from otel_trajeval.cli.text.changes import change_lines
from otel_trajeval.cli.text.runs import tree_lines, verdict_lines


@click.command(short_help="See the service check recorded real runs.")
def demo() -> None:
    """Start the service, send it recorded real runs, and show their verdicts, a change that it notices, and metrics."""
    from otel_trajeval.demo.tour import run_demo

    tour = run_demo(lambda line: say(dim(line)))
    for title, run, verdict in tour.verdicts:
        say(f"\n{title}")
        say("\n".join(tree_lines(run, verdict) if verdict.status == "fail" else verdict_lines(run, verdict)))
    say("\nThe service noticed this by itself, although the policy has no rule about it:")
    say("\n".join(line for change in tour.changes for line in change_lines(change)))
    say(f"\nScraped from {tour.metrics_url}:")
    say("\n".join(f"  {line}" for line in tour.metrics))
