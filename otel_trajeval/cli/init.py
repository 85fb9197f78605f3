"""`trajeval init`."""

import shlex
from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import PATH
from otel_trajeval.cli.terminal import print_json, say


@click.command()
@click.argument("folder", type=PATH, default=".")
@click.option(
    "--preset",
    "presets",
    type=click.Choice(["coding", "support"]),
    multiple=True,
    help="Start from ready-made rules: `coding` for shell, SQL or HTTP tools, `support` for customer service.",
)
@click.option("--force", is_flag=True, help="Replace files that exist.")
@options.output_format
def init(folder: Path, presets: tuple[str, ...], force: bool, output: str) -> None:
    """Write a starter configuration and policy."""
    from otel_trajeval.demo.starter import write_starter

    written = write_starter(folder, replace=force, presets=presets)
    if output == "json":
        print_json({"written": list(map(str, written))})
        return
    config, policy, traces = (
        shlex.quote(str(folder / name)) for name in ("trajeval.yaml", "policy.yaml", ".trajeval/traces.jsonl")
    )
    say(f"Wrote {', '.join(map(str, written))}.\n\nStart the service:\n  trajeval serve --config {config}")
    say("Run your agent with:\n  OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318")
    say(f"Its spans are recorded, with their raw content, in {traces}. Then:")
    say(f"  trajeval doctor {traces}")
    if presets:
        say(f"  trajeval check {traces} --policy {policy}")
    else:
        say(f"  trajeval learn {traces} -o {policy} --force")
        say("For ready-made rules, run init with --preset coding (a shell, SQL or HTTP) or --preset support.")
