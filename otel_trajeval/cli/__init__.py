"""Arguments and printing. Commands import what they need when they run, so that each starts quickly."""

import logging
import os
import sys

import click

from otel_trajeval import __version__
from otel_trajeval.cli import (
    backtest,
    calibrate,
    check,
    compare,
    console,
    dead_letters,
    demo,
    doctor,
    gate,
    golden,
    init,
    learn,
    replay,
    report,
    runs,
    serve,
    show,
    validate,
    worker,
)
from otel_trajeval.cli.options import Group
from otel_trajeval.cli.terminal import printable
from otel_trajeval.model import InputError
from otel_trajeval.policy.time_budget import time_budgets
from otel_trajeval.service.tuning import build_name, collect_rarely

_MAX_PROBLEMS = 50


@click.group(cls=Group, context_settings={"show_default": True, "max_content_width": 120})
@click.version_option(__version__, message=f"%(prog)s %(version)s ({build_name()})")
def app() -> None:
    """Check and judge the paths that AI agents take.

    The exit status is 0 for a pass, 1 for a failure, 2 for bad usage, configuration or input, and 3 if the result is
    inconclusive.
    """


for command in (
    init.init,
    doctor.doctor,
    serve.serve,
    worker.worker,
    validate.validate,
    dead_letters.dead_letters,
    demo.demo,
    show.show,
    check.check,
    compare.compare,
    learn.learn,
    replay.replay,
    gate.gate,
    report.report,
    console.console,
    runs.runs,
    backtest.backtest,
    golden.group,
    calibrate.group,
):
    app.add_command(command)


def main() -> None:
    collect_rarely()
    logging.basicConfig(format="trajeval: %(message)s")
    try:
        with time_budgets():
            sys.exit(app(prog_name="trajeval", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        sys.exit(2)
    except click.Abort:
        sys.exit(130)  # click's own 1 would read as a failed check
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
