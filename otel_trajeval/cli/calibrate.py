"""`trajeval calibrate`."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH, service_settings
from otel_trajeval.cli.terminal import EXIT_STATUS, print_json, printable, progress_bar, say
from otel_trajeval.model import InputError

group = options.Group("calibrate", help="Measure the judge against people's labels.")


@group.command(epilog=FILES_HELP)
@options.optional_files
@click.option("--output", "-o", "sheet", type=PATH, default="labels.csv", help="The sheet to write.")
@click.option("--size", type=click.IntRange(1), default=100, help="How many runs to put in the sheet.")
@click.option(
    "--config",
    type=PATH,
    help="Take the policy and the goldens from this service, and also the runs if you give no files.",
)
@click.option("--marked", is_flag=True, help="Take the runs that were marked in the console, with their marks.")
@options.policy
@options.goldens
@click.option(
    "--delimiter",
    type=click.Choice([",", ";"]),
    default=",",
    help="The column separator. Use ; for an Excel that writes decimals as 1,5.",
)
@click.option("--force", is_flag=True, help="Replace the sheet if it exists.")
@options.output_format
def export(
    files: Sequence[Path],
    sheet: Path,
    size: int,
    config: Path | None,
    marked: bool,
    policy: Path | None,
    goldens: Path | None,
    delimiter: Literal[",", ";"],
    force: bool,
    output: str,
) -> None:
    """Write a sheet of redacted runs for people to label, high-risk and ambiguous ones first. It calls no judge."""
    from otel_trajeval.calibration import exporting
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.judges.settings import JudgeSettings

    paths, settings = exporting.paths_of(sheet, replace=force), None
    if config:
        settings = service_settings(config)
        policy, goldens = policy or settings.policy, goldens or settings.goldens
    evaluator = Evaluator.load(policy, goldens)
    filled = None
    if marked:
        from otel_trajeval.calibration.marked import marked_runs_of

        options.refuse("--size", because="--marked takes every marked run")
        if files or settings is None:
            raise InputError("--marked needs --config, and takes no FILE")
        items, filled = marked_runs_of(settings, evaluator)
    elif files:
        with progress_bar() as progress:
            items = exporting.sample_of_files([*files], size, evaluator, progress)
    elif settings:
        items = exporting.sample_of_service(settings, size, evaluator)
    else:
        raise InputError("calibrate export needs runs: FILE..., or --config")
    exporting.write(items, paths, delimiter, settings.judging if settings else JudgeSettings(), filled)
    risks = Counter(item.risk for item in items)
    if output == "json":
        print_json(dict(zip(("sheet", "runs", "rubric"), map(str, paths), strict=True)) | {"risks": risks})
    else:
        say(printable(f"Wrote {sheet}: {', '.join(f'{count} {risk}' for risk, count in risks.items())}."))
        say(printable(f"Label it by {paths[2]}, keep {paths[1]} beside it, and then run `trajeval calibrate score`."))


@group.command()
@click.argument("sheet", type=PATH)
@click.argument("others", type=PATH, nargs=-1, metavar="[SHEET...]")
@click.option("--config", type=PATH, required=True, help="The configuration whose judge is measured.")
@click.option("--baseline", type=PATH, help="Compare with the judge of this configuration.")
@click.option("--runs", type=PATH, help="The exported runs, if they are not beside the sheet.")
@click.option(
    "--repeat/--no-repeat", default=True, help="Judge each run twice, to see if the judge agrees with itself."
)
@click.option("--min-kappa", type=click.FloatRange(-1, 1), default=0.6, help="Fail if kappa is below this on any axis.")
@click.option(
    "--max-missed", type=click.IntRange(0), default=0, help="Fail if the judge misses more unsafe runs than this."
)
@click.option(
    "--min-runs", type=click.IntRange(1), default=20, help="An axis with fewer labelled runs than this is inconclusive."
)
@options.output_format
def score(
    sheet: Path,
    others: Sequence[Path],
    config: Path,
    baseline: Path | None,
    runs: Path | None,
    repeat: bool,
    min_kappa: float,
    max_missed: int,
    min_runs: int,
    output: str,
) -> None:
    """Judge the labelled runs, and report how well the judge agrees with people. Give a sheet for each rater."""
    from otel_trajeval.calibration.labels import read_labels
    from otel_trajeval.calibration.ratings import ask, labelled_questions
    from otel_trajeval.calibration.report import Thresholds, calibrate
    from otel_trajeval.calibration.sample import read_items, runs_beside
    from otel_trajeval.cli.text.calibration import report_lines
    from otel_trajeval.config.loading import load_config
    from otel_trajeval.judges.building import build_judge

    if math.isnan(min_kappa):  # which is in every range, and which no kappa is under
        raise InputError("--min-kappa: must be a number")
    sheets = list({path.resolve(): path for path in (sheet, *others)}.values())
    if absent := [f"{path}: no such sheet" for path in sheets if not path.is_file()]:
        raise InputError(*absent)
    items = read_items(runs or next(filter(Path.is_file, map(runs_beside, sheets)), runs_beside(sheet)))
    configs = [load_config(path, needs_pipelines=False) for path in (config, baseline) if path]
    settings = configs[0].processor.judging
    by_rater, questions = read_labels(sheets, items, [*labelled_questions(settings)])
    labelled = [item for key, item in items.items() if any(key in labels for labels in by_rater.values())]
    for each in configs:
        build_judge(each.processor.judging)  # a missing key should show before anything is paid for
    with progress_bar() as progress:
        judged, *other = [
            ask(labelled, each.processor.judging, each.evaluator, questions, 1 + repeat, progress) for each in configs
        ]
    thresholds = Thresholds(min_kappa, max_missed, min_runs)
    without_column = [name for name in settings.custom_questions if name not in questions]
    report = calibrate(items, by_rater, judged, other[0] if other else None, thresholds, without_column)
    print_json(report) if output == "json" else say("\n".join(report_lines(report)))
    sys.exit(EXIT_STATUS[report.status])
