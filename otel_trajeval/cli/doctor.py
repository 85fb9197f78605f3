"""`trajeval doctor`."""

from collections.abc import Sequence
from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP
from otel_trajeval.cli.terminal import print_json, progress_bar, say


@click.command(short_help="Say what traces show, and which checks can run.", epilog=FILES_HELP)
@options.files
@options.policy
@options.goldens
@options.output_format
def doctor(files: Sequence[Path], policy: Path | None, goldens: Path | None, output: str) -> None:
    """Say what these traces show, which checks can run on them, and how to switch on what is missing."""
    from otel_trajeval.cli.text.doctor import diagnosis_lines
    from otel_trajeval.doctor.diagnosis import diagnose

    with progress_bar() as progress:
        diagnoses = diagnose(files, policy, goldens, progress)
    if output == "json":
        for diagnosis in diagnoses:
            print_json(diagnosis)
    else:
        say("\n\n".join("\n".join(diagnosis_lines(diagnosis)) for diagnosis in diagnoses))
