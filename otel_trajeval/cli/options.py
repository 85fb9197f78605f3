"""The arguments and options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from otel_trajeval.config.settings import ProcessorSettings

PATH = click.Path(path_type=Path, readable=False)  # a file's own reader says what is wrong with it
FILES_HELP = "FILE holds OTLP, a tracing backend's export, a chat transcript or a trajectory; or is a folder, or -."

files = click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE...")
optional_files = click.argument("files", nargs=-1, type=PATH, metavar="[FILE...]")
policy = click.option("--policy", type=PATH, help="The policy file.")
goldens = click.option("--goldens", type=PATH, help="The folder of goldens.")
config = click.option("--config", type=PATH, required=True, help="The configuration, in the Collector's YAML.")
output_format = click.option(
    "--format", "output", type=click.Choice(["text", "json"]), default="text", help="json prints one object a line."
)


def service_settings(config: Path) -> "ProcessorSettings":
    from otel_trajeval.config.loading import load_config

    return load_config(config, needs_pipelines=False).processor
