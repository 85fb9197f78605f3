"""`trajeval golden`."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH, service_settings
from otel_trajeval.cli.terminal import dim, print_json, printable, progress_bar, say
from otel_trajeval.model import InputError

if TYPE_CHECKING:
    from otel_trajeval.config.settings import ProcessorSettings
    from otel_trajeval.goldens import Golden
    from otel_trajeval.goldens.golden import Match
    from otel_trajeval.learn.golden import Added, GoldenFolder, Skipped

group = options.Group("golden", help="Turn runs into goldens, and maintain them.")

_folder = click.option(
    "--goldens", type=PATH, help="The folder of goldens. By default, the one in the configuration, or else ./goldens."
)
_service = click.option("--config", type=PATH, help="Take the goldens, the policy and the recent runs of this service.")


_MATCHES = click.Choice(["effects", "subsequence", "exact", "unordered", "subset", "superset"])


@group.command(epilog=FILES_HELP)
@options.optional_files
@click.option(
    "--task", metavar="ID", help="The golden's task, if the run names none. A glob covers every task that matches."
)
@click.option("--trace", metavar="ID", help="The trace id of the run, in the files or in the service.")
@click.option("--all", "every", is_flag=True, help="Add every run that names its task.")
@_folder
@options.policy
@_service
@click.option("--match", type=_MATCHES, default="effects", help="How a run's calls must match the golden's.")
@click.option(
    "--regression", is_flag=True, help="Save a bad run as a regression case, whose findings must not come back."
)
@click.option("--force", is_flag=True, help="Make a golden even if the run failed.")
@options.output_format
def add(
    files: Sequence[Path],
    task: str | None,
    trace: str | None,
    every: bool,
    goldens: Path | None,
    policy: Path | None,
    config: Path | None,
    match: "Match",
    regression: bool,
    force: bool,
    output: str,
) -> None:
    """Turn a run into a small, redacted golden or a regression case."""
    from otel_trajeval.learn.golden import require_good, select_run
    from otel_trajeval.recorded.recent import find_run
    from otel_trajeval.recorded.runs import check_runs

    if regression:
        options.refuse(
            "--match", "--force", because="a regression case is made from a bad run, and is matched by its findings"
        )
    _refuse_unused_config(files, goldens, policy)
    settings, folder = _open_folder(config, goldens, policy)
    if every:
        if task or trace or regression or not files:
            raise InputError("--all needs FILE..., and takes no --task, --trace or --regression")
        _add_all(folder, folder.add_all(check_runs(files, folder.evaluator), match, force=force), output)
        return
    if files:
        run, verdict = select_run(check_runs(files, folder.evaluator), trace)
    elif settings and trace:
        run, verdict = find_run(settings, trace)
    else:
        raise InputError("golden add needs FILE..., or --config with --trace")
    if not (task := task or run.task_id):
        raise InputError(f"run {run.trace_id} names no task; give one with --task")
    if not (regression or force):
        require_good(run, verdict)
    _report(folder, [folder.add_regression(run, verdict, task) if regression else folder.add(run, task, match)], output)


def _add_all(folder: "GoldenFolder", outcomes: Iterable["Added | Skipped"], output: str) -> None:
    from otel_trajeval.learn.golden import Added, Skipped

    outcomes = list(outcomes)
    added = [each for each in outcomes if isinstance(each, Added)]
    skipped = [each for each in outcomes if isinstance(each, Skipped) and not each.is_covered]
    problems = [
        f"skipped run {each.run.trace_id}{f' of task {each.task}' * bool(each.task)}: {each.reason}" for each in skipped
    ]
    if len(skipped) == len(outcomes):
        raise InputError(*problems[:10], f"no golden was made of {len(skipped)} run{'s' * (len(skipped) > 1)}")
    _report(folder, added, output)
    for problem in problems:
        click.echo(printable(problem), err=True)
    if output == "text":
        covered = len(outcomes) - len(added) - len(skipped)
        say(f"Goldens written: {len(added)}. Runs that a golden passes already: {covered}. Skipped: {len(skipped)}.")


@group.command(epilog=FILES_HELP)
@options.files
@click.option(
    "--task",
    "tasks",
    metavar="ID",
    multiple=True,
    required=True,
    help="The task to update, or a glob. You can repeat this option.",
)
@_folder
@options.policy
@_service
@click.option(
    "--match", type=_MATCHES, help="How a run's calls must match. By default, each golden keeps its current mode."
)
@click.option("--yes", is_flag=True, help="Write the changes without asking.")
@click.option("--force", is_flag=True, help="Use a run even if it failed.")
@options.output_format
def update(
    files: Sequence[Path],
    tasks: Sequence[str],
    goldens: Path | None,
    policy: Path | None,
    config: Path | None,
    match: "Match | None",
    yes: bool,
    force: bool,
    output: str,
) -> None:
    """Replace the goldens of some tasks with these runs, after showing the difference.

    The exit status is 1 if there are changes that were not written.
    """
    from otel_trajeval.learn.golden_update import plan_updates
    from otel_trajeval.recorded.runs import check_runs

    _refuse_unused_config(files, goldens, policy)
    _, folder = _open_folder(config, goldens, policy)
    updates = plan_updates(check_runs(files, folder.evaluator), folder, tasks, match, force=force)
    if output == "text" and updates:
        say("\n".join(printable(line) for each in updates for line in each.diff))
        yes = yes or (sys.stdin.isatty() and click.confirm("Write these changes?"))
    for each in updates:
        if yes:
            each.apply()
        if output == "json":
            print_json({"task_id": each.task, "path": str(each.paths[0]), "diff": each.diff, "written": yes})
    is_pending = bool(updates) and not yes
    if output == "text":
        say("Nothing was written; add --yes to do so." if is_pending else f"Goldens updated: {len(updates)}.")
    sys.exit(int(is_pending))


@group.command(epilog=FILES_HELP)
@options.optional_files
@_folder
@options.policy
@_service
@click.option(
    "--min-score",
    type=click.IntRange(1, 5),
    default=4,
    show_default=True,
    help="The lowest score that a run may have on any axis.",
)
@click.option(
    "--min-runs",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    help="How many well-scored runs a task or a path needs.",
)
@options.output_format
def mine(
    files: Sequence[Path],
    goldens: Path | None,
    policy: Path | None,
    config: Path | None,
    min_score: int,
    min_runs: int,
    output: str,
) -> None:
    """Make a golden of the most typical well-scored run of each task, or of each common path."""
    from otel_trajeval.judges.batch import judge_all
    from otel_trajeval.judges.settings import JudgeSettings
    from otel_trajeval.learn import mining
    from otel_trajeval.recorded.recent import recent_runs
    from otel_trajeval.recorded.runs import check_runs

    settings, folder = _open_folder(config, goldens, policy)
    if files:
        judge = settings.judging if settings else JudgeSettings()
        judged = judge_all(check_runs(files, folder.evaluator), judge, folder.evaluator)
    elif settings:
        judged = recent_runs(settings)
    else:
        raise InputError("golden mine needs runs: FILE..., or --config")
    runs = list(mining.well_scored(judged, min_score))
    added = list(mining.mine(runs, folder, min_runs))
    _report(folder, added, output)
    if output == "text":
        say(f"Well-scored runs: {len(runs)}. Goldens written, each for {min_runs} or more of them: {len(added)}.")


def _open_folder(
    config: Path | None, goldens: Path | None, policy: Path | None
) -> tuple["ProcessorSettings | None", "GoldenFolder"]:
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.learn.golden import GoldenFolder

    settings, path = _settings_and_folder(config, goldens)
    if path.is_file():
        raise InputError(f"{path} is a file; a golden can be added only to a folder")
    evaluator = Evaluator.load(policy or (settings.policy if settings else None), path if path.exists() else None)
    return settings, GoldenFolder(path, evaluator)


def _report(folder: "GoldenFolder", added: list["Added"], output: str) -> None:
    from msgspec.structs import asdict

    from otel_trajeval.cli.text.goldens import added_lines, closing_lines

    for each in added:
        if output == "json":
            identity = {"path": str(each.path), "task_id": each.task, "trace_id": each.run.trace_id}
            print_json(identity | {"regression": "regression" in each.recording.data} | asdict(each.recording.pins))
        else:
            say("\n".join(added_lines(each)))
    if added and output == "text":
        on_effects = [each for each in added if each.recording.data.get("expect", {}).get("match") == "effects"]
        say("\n".join(closing_lines(added, by_name=any(folder.effects(each.run).by_name for each in on_effects))))


@group.command("list")
@_folder
@_service
@options.output_format
def list_(goldens: Path | None, config: Path | None, output: str) -> None:
    """Print each golden with its file."""
    from otel_trajeval.goldens.files import read_goldens

    if goldens:
        options.refuse("--config", because="--goldens names the folder")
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
@options.policy
@_service
@options.output_format
def stale(files: Sequence[Path], goldens: Path | None, policy: Path | None, config: Path | None, output: str) -> None:
    """Find goldens whose agents or tools do not occur in these runs, or in a service's recent runs.

    The exit status is 1 if a golden is stale, and 3 if a golden's service has no runs.
    """
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.goldens.files import read_goldens
    from otel_trajeval.goldens.staleness import SeenNames
    from otel_trajeval.recorded.recent import recent_runs
    from otel_trajeval.recorded.runs import load_runs

    _refuse_unused_config(files, goldens, policy)
    settings, folder = _settings_and_folder(config, goldens)
    evaluator = Evaluator.load(policy or (settings.policy if settings else None))
    current = evaluator.goldens.with_current_names
    found = [(path, current(golden)) for path, golden in read_goldens(folder)]
    if files:
        with progress_bar() as progress:
            seen_names = SeenNames(map(current, load_runs(files, progress, evaluator)))
    elif settings:
        seen_names = SeenNames(current(run) for run, _ in recent_runs(settings))
    else:
        raise InputError("golden stale needs recent runs: FILE..., or --config")
    results = [(path, golden, seen_names.missing(golden)) for path, golden in found if golden.steps]
    for path, golden, missing in results:
        names = [f"{kind} {name}" for kind, name in missing or ()]
        if output == "json":
            print_json(_identity(path, golden) | {"stale": None if missing is None else bool(names), "missing": names})
        elif missing != []:
            cause = f"no run has {', '.join(names)}" if names else "cannot tell, as its service has no runs"
            say(f"{printable(f'{golden.label}: {cause}')}  {dim(printable(str(path)))}")
    stale_count = sum(bool(missing) for *_, missing in results)
    if output == "text":
        say(f"Stale goldens: {stale_count} of {len(results)}. Runs read: {seen_names.runs}.")
    sys.exit(1 if stale_count else 3 if any(missing is None for *_, missing in results) else 0)


def _refuse_unused_config(files: Sequence[Path], goldens: Path | None, policy: Path | None) -> None:
    if files and goldens and policy:
        options.refuse("--config", because="FILE..., --goldens and --policy replace everything that it would supply")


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
