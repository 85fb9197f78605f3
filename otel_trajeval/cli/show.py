"""`trajeval show`."""

from collections.abc import Sequence
from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH, service_settings
from otel_trajeval.cli.terminal import print_json, progress_bar, say
from otel_trajeval.cli.text.runs import tree_lines
from otel_trajeval.model import InputError


@click.command(epilog=FILES_HELP)
@options.optional_files
@options.policy
@options.goldens
@click.option("--config", type=PATH, help="The configuration of a service that keeps recent runs.")
@click.option("--trace", metavar="ID", help="Print the stored run with this trace id. Needs --config.")
@options.output_format
def show(
    files: Sequence[Path],
    policy: Path | None,
    goldens: Path | None,
    config: Path | None,
    trace: str | None,
    output: str,
) -> None:
    """Print runs as trees of steps, with their findings.

    Text output is redacted. JSON output of files is not redacted, so that `check` can read it.
    """
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.recorded.runs import check_runs, load_runs

    if config and trace and not (files or policy or goldens):
        from otel_trajeval.recorded.recent import find_run

        run, verdict = find_run(service_settings(config), trace)
        print_json(run) if output == "json" else say("\n".join(tree_lines(run, verdict)))
        return
    if config or trace or not files:
        raise InputError("show needs either FILE..., or --config with --trace and no files, policy or goldens")
    if output == "json":
        options.refuse("--goldens", because="--format json prints runs without verdicts; use `check`")
    evaluator = Evaluator.load(policy, goldens)
    with progress_bar() as progress:
        if output == "json":
            for run in load_runs(files, progress, evaluator):
                print_json(run)
        else:
            for run, verdict in check_runs(files, evaluator, progress):
                say("\n".join(tree_lines(evaluator.redacted(run), verdict)) + "\n")
