"""`trajeval dead-letters`."""

from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import service_settings
from otel_trajeval.cli.terminal import print_json, printable, say


@click.command(short_help="List the runs that could not be judged, or retry them.")
@options.config
@click.option("--replay", is_flag=True, help="Move the runs back into the judge's queue.")
@options.output_format
def dead_letters(config: Path, replay: bool, output: str) -> None:
    """List the runs that could not be judged, or send them to the judge again."""
    from otel_trajeval.service.worker import dead_letters as letters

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
