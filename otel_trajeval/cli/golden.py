"""`trajeval golden`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH, service_settings
from otel_trajeval.cli.terminal import dim, print_json, printable, progress_bar, say
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from otel_trajeval.config.settings import ProcessorSettings
    from otel_trajeval.goldens import Golden

group = click.Group("golden", help="Turn runs into goldens, and maintain them.")

_folder = click.option(
    "--goldens", type=PATH, help="The folder of goldens: by default the configuration's, or ./goldens."
)
_service = click.option("--config", type=PATH, help="Take the goldens, the policy and the recent runs of this service.")


@group.command(epilog=FILES_HELP)
@options.optional_files
@click.option("--task", metavar="ID", help="Its task, if the run names none.")
@click.option("--trace", metavar="ID", help="Which run, of the files or of the service.")
@_folder
@options.policy
@_service
@click.option(
    "--match",
    type=click.Choice(["subsequence", "exact", "unordered", "subset", "superset"]),
    default="subsequence",
    help="How runs must match it.",
)
@click.option("--regression", is_flag=True, help="The run is bad, and must not recur.")
@click.option("--force", is_flag=True, help="Make a golden even of a run that failed.")
@options.output_format
def add(
    files: Sequence[Path],
    task: str | None,
    trace: str | None,
    goldens: Path | None,
    policy: Path | None,
    config: Path | None,
    match: Literal["subsequence", "exact", "unordered", "subset", "superset"],
    regression: bool,
    force: bool,
    output: str,
) -> None:
    """Turn a run into a small, redacted golden or a regression case."""
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.learn.golden import add_golden, require_good, select_run
    from otel_trajeval.recorded.recent import find_run
    from otel_trajeval.recorded.runs import check_runs

    settings, folder = _settings_and_folder(config, goldens)
    if folder.is_file():
        raise InputError(f"{folder} is a file; a golden can be added only to a folder")
    evaluator = Evaluator.load(policy or (settings.policy if settings else None), folder if folder.exists() else None)
    if files:
        run, verdict = select_run(check_runs(files, evaluator), trace)
        run = evaluator.redacted(run)
    elif settings and trace:
        run, verdict = find_run(settings.storage, trace)
    else:
        raise InputError("golden add needs FILE..., or --config with --trace")
    if not (task := task or run.task_id):
        raise InputError(f"run {run.trace_id} names no task; give one with --task")
    if not (regression or force):
        require_good(run, verdict)
    path = add_golden(run, verdict, evaluator, folder, task, None if regression else match)
    if output == "json":
        print_json({"path": str(path), "task_id": task, "trace_id": run.trace_id, "regression": regression})
    else:
        say(printable(f"Wrote {path}. Read it before you commit it: redaction finds secrets, not names."))


@group.command("list")
@_folder
@_service
@options.output_format
def list_(goldens: Path | None, config: Path | None, output: str) -> None:
    """Print each golden with its file."""
    from otel_trajeval.goldens.files import read_goldens

    found = read_goldens(_settings_and_folder(config, goldens)[1])
    width = max((len(golden.label) for _, golden in found), default=0)
    for path, golden in found:
        if output == "json":
            details = {name: getattr(golden, name) for name in ("service", "input", "slice", "expect", "regression")}
            print_json(_identity(path, golden) | details | {"steps": len(golden.steps)})
        else:
            say(f"{printable(f'{golden.label:{width}}  {_summary(golden)}')}  {dim(printable(str(path)))}")
    if output == "text":
        say(f"Goldens: {len(found)}. Tasks: {len({golden.task_id for _, golden in found})}.")


@group.command(epilog=FILES_HELP)
@options.optional_files
@_folder
@_service
@options.output_format
def stale(files: Sequence[Path], goldens: Path | None, config: Path | None, output: str) -> None:
    """Find goldens whose agents or tools occur in none of these runs, or of a service's recent ones.

    Exit status: 1 if there is one, and 3 if a golden's service has no run.
    """
    from otel_trajeval.goldens.files import read_goldens
    from otel_trajeval.goldens.staleness import SeenNames
    from otel_trajeval.recorded.recent import recent_runs
    from otel_trajeval.recorded.runs import load_runs

    settings, folder = _settings_and_folder(config, goldens)
    found = read_goldens(folder)
    if files:
        with progress_bar() as progress:
            seen_names = SeenNames(load_runs(files, progress))
    elif settings:
        seen_names = SeenNames(run for run, _ in recent_runs(settings.storage))
    else:
        raise InputError("golden stale needs recent runs: FILE..., or --config")
    results = [(path, golden, seen_names.missing(golden)) for path, golden in found if golden.steps]
    for path, golden, missing in results:
        names = [f"{kind} {name}" for kind, name in missing or ()]
        if output == "json":
            print_json(_identity(path, golden) | {"stale": None if missing is None else bool(names), "missing": names})
        elif missing != []:
            cause = f"no run has {', '.join(names)}" if names else "cannot tell, as no run is of its service"
            say(f"{printable(f'{golden.label}: {cause}')}  {dim(printable(str(path)))}")
    stale_count = sum(bool(missing) for *_, missing in results)
    if output == "text":
        say(f"Stale goldens: {stale_count} of {len(results)}. Runs read: {seen_names.runs}.")
    sys.exit(1 if stale_count else 3 if any(missing is None for *_, missing in results) else 0)


def _settings_and_folder(config: Path | None, goldens: Path | None) -> tuple["ProcessorSettings | None", Path]:
    if config is None:
        return None, goldens or Path("goldens")
    settings = service_settings(config)
    if not (folder := goldens or settings.goldens):
        raise InputError(f"{config} names no goldens; give the folder with --goldens")
    return settings, folder


def _identity(path: Path, golden: "Golden") -> dict[str, object]:
    return {"task_id": golden.task_id, "version": golden.version, "path": str(path)}


def _summary(golden: "Golden") -> str:
    if golden.regression:
        facts = [f"regression case for {', '.join(golden.regression)}"]
    else:
        steps = len(golden.steps)
        facts = [f"{steps} step{'s' * (steps != 1)}", golden.expect.match if golden.expect else "no expect"]
    return ", ".join([*facts, *filter(None, [golden.service, golden.slice])])
