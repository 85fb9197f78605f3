"""Arguments and printing. Commands import what they need when they run, so that each starts quickly."""

import logging
import os
import sys
from typing import Annotated

import typer

from otel_trajeval import __version__
from otel_trajeval.cli import calibrate, golden, recorded, release, running, starting
from otel_trajeval.cli.terminal import printable
from otel_trajeval.model import InputError

_MAX_PROBLEMS = 50

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    starting.init,
    starting.doctor,
    *running.COMMANDS,
    recorded.show,
    recorded.check,
    recorded.learn,
    recorded.replay,
    release.gate,
    release.report,
):
    app.command()(command)
app.add_typer(golden.app, name="golden")
app.add_typer(calibrate.app, name="calibrate")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"trajeval {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Checks and judges the paths that AI agents take.

    Exit status: 0 pass, 1 fail, 2 bad usage, configuration or input, 3 inconclusive.
    """


def main() -> None:
    logging.basicConfig(format="trajeval: %(message)s")
    try:
        app(prog_name="trajeval")
    except InputError as error:
        for problem in error.problems[:_MAX_PROBLEMS]:
            print(f"trajeval: {printable(problem)}", file=sys.stderr)
        if len(error.problems) > _MAX_PROBLEMS:
            print(f"trajeval: and {len(error.problems) - _MAX_PROBLEMS} more", file=sys.stderr)
        sys.exit(2)
    except Exception as error:
        if os.environ.get("TRAJEVAL_DEBUG"):
            raise
        print(f"trajeval: internal error: {error!r}; set TRAJEVAL_DEBUG=1 for the traceback", file=sys.stderr)
        sys.exit(2)
