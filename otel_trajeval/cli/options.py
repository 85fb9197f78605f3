"""The arguments and options that several commands take."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from otel_trajeval.config.settings import ProcessorSettings
    from otel_trajeval.history import Filter

PATH = click.Path(path_type=Path, readable=False)  # a file's own reader says what is wrong with it
FILES_HELP = (
    "Each FILE holds OTLP, a tracing backend's export, a chat transcript or a trajectory. "
    "You can also give a folder, or - for standard input."
)

files = click.argument("files", nargs=-1, required=True, type=PATH, metavar="FILE...")
optional_files = click.argument("files", nargs=-1, type=PATH, metavar="[FILE...]")
policy = click.option("--policy", type=PATH, help="The policy file.")
goldens = click.option("--goldens", type=PATH, help="The folder of goldens.")
config = click.option(
    "--config", type=PATH, required=True, help="The configuration file, in the OpenTelemetry Collector's format."
)
output_format = click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json"]),
    default="text",
    help="With json, print one object per line.",
)


since = click.option(
    "--since", metavar="TIME", help="Start at this time (2026-03-01T09:00Z), or this long ago (6h, 7d)."
)
until = click.option("--until", metavar="TIME", help="End at this time, or this long ago.")
service = click.option("--service", metavar="NAME", help="Only the runs of this service.")
version = click.option("--version", metavar="V", help="Only the runs of this service version.")


class Group(click.Group):
    """Refuses a value that is given twice, of which click would ignore the first."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            *_, given = command.make_parser(click.Context(command, resilient_parsing=True)).parse_args([*rest])
            for option in given:
                is_single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
                if is_single and given.count(option) > 1:
                    raise InputError(f"{option.opts[0]} is given more than once, and takes one value")
        return name, command, rest


def refuse(*flags: str, because: str) -> None:
    """For options that the running command would ignore. One that is left at its default is not refused."""
    context = click.get_current_context()
    names = {option.opts[0]: option.name or "" for option in context.command.params}
    if given := [flag for flag in flags if context.get_parameter_source(names[flag]) is not ParameterSource.DEFAULT]:
        raise InputError(f"{' and '.join(given)} would be ignored: {because}")


def service_settings(config: Path) -> "ProcessorSettings":
    from otel_trajeval.config.loading import load_config

    return load_config(config, needs_pipelines=False).processor


def moment(text: str, now: float) -> float:
    from otel_trajeval.documents import Duration

    try:
        return now - Duration.parse(text)
    except ValueError:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise InputError(f"expected a time such as 2026-03-01T09:00Z, or an age such as 6h; got {text!r}") from None
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def files_or_history(files: Sequence[Path], config: Path | None) -> None:
    if bool(files) == bool(config):
        raise InputError("give either files of runs, or --config for a service's history")
    if files:
        refuse("--since", "--until", "--service", "--version", because="filters apply only to history; use --config")


def history_filter(since: str | None, until: str | None, service: str | None, version: str | None) -> "Filter":
    from otel_trajeval.history import Filter

    now = time.time()
    start, end = (None if text is None else moment(text, now) for text in (since, until))
    if start is not None and end is not None and start >= end:
        raise InputError(f"--since {since} is not before --until {until}")
    return Filter(since=start, until=end, service=service, service_version=version)
