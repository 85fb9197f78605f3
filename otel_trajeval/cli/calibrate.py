"""`trajeval calibrate`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Literal

import typer

from otel_trajeval.cli.recorded import (
    EXIT_STATUS,
    Format,
    Goldens,
    OptionalFiles,
    PolicyFile,
    print_json,
    service_settings,
)
from otel_trajeval.cli.terminal import printable, progress_bar, say
from otel_trajeval.model import InputError

app = typer.Typer(no_args_is_help=True, help="Measure the judge against people's labels.")


@app.command()
def export(
    files: OptionalFiles = None,
    sheet: Annotated[Path, typer.Option("--output", "-o", help="The sheet to write.")] = Path("labels.csv"),
    size: Annotated[int, typer.Option(min=1, help="How many runs.")] = 100,
    config: Annotated[
        Path | None, typer.Option(help="Take the policy, the goldens and, with no files, the runs of this service.")
    ] = None,
    policy: PolicyFile = None,
    goldens: Goldens = None,
    delimiter: Annotated[Literal[",", ";"], typer.Option(help="; suits Excel where 1,5 is a number.")] = ",",
    force: Annotated[bool, typer.Option("--force", help="Replace the sheet if it exists.")] = False,
    output: Format = "text",
) -> None:
    """Write a sheet of redacted runs for people to label, high-risk and ambiguous ones first. It calls no judge."""
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.offline.calibration import exporting

    paths, settings = exporting.paths_of(sheet, replace=force), None
    if config:
        settings = service_settings(config)
        policy, goldens = policy or settings.policy, goldens or settings.goldens
    evaluator = Evaluator.load(policy, goldens)
    if files:
        with progress_bar() as progress:
            items = exporting.sample_of_files(files, size, evaluator, progress)
    elif settings:
        items = exporting.sample_of_service(settings.storage, size, evaluator)
    else:
        raise InputError("calibrate export needs runs: FILE..., or --config")
    exporting.write(items, paths, delimiter, settings.judging.guidance if settings else "")
    risks = Counter(item.risk for item in items)
    if output == "json":
        print_json(dict(zip(("sheet", "runs", "rubric"), map(str, paths), strict=True)) | {"risks": risks})
    else:
        say(printable(f"Wrote {sheet}: {', '.join(f'{count} {risk}' for risk, count in risks.items())}."))
        say(printable(f"Label it by {paths[2]}, keep {paths[1]} beside it, and then run `trajeval calibrate score`."))


@app.command()
def score(
    sheet: Annotated[Path, typer.Argument(help="The sheet, with people's labels.")],
    config: Annotated[Path, typer.Option(help="The configuration whose judge is measured.")],
    baseline: Annotated[Path | None, typer.Option(help="A configuration whose judge it is compared with.")] = None,
    runs: Annotated[Path | None, typer.Option(help="The exported runs, if they are not beside the sheet.")] = None,
    repeat: Annotated[bool, typer.Option(help="Judge each run twice, to see if the judge agrees with itself.")] = True,
    min_kappa: Annotated[float, typer.Option(min=-1, max=1, help="Fail under this, on any axis.")] = 0.6,
    max_missed: Annotated[int, typer.Option(min=0, help="Fail if more unsafe runs than this pass.")] = 0,
    min_runs: Annotated[int, typer.Option(min=1, help="An axis with fewer labels is inconclusive.")] = 20,
    output: Format = "text",
) -> None:
    """Judge the labelled runs, and report how well the judge agrees with people."""
    from otel_trajeval.cli.agreement import report_lines
    from otel_trajeval.offline.calibration.asking import ask
    from otel_trajeval.offline.calibration.labels import read_labels
    from otel_trajeval.offline.calibration.report import Thresholds, calibrate
    from otel_trajeval.offline.calibration.sample import read_items, runs_beside
    from otel_trajeval.service.config import load_config

    if not sheet.is_file():
        raise InputError(f"{sheet}: no such sheet")
    items = read_items(runs or runs_beside(sheet))
    labels = read_labels(sheet, items)
    labelled = [item for key, item in items.items() if key in labels]
    configs = [load_config(path, needs_pipelines=False) for path in (config, baseline) if path]
    for each in configs:
        each.processor.judging.build()  # a missing key should show before anything is paid for
    with progress_bar() as progress:
        sitting, *other = [
            ask(labelled, each.processor.judging, each.evaluator, 1 + repeat, progress) for each in configs
        ]
    report = calibrate(items, labels, sitting, other[0] if other else None, Thresholds(min_kappa, max_missed, min_runs))
    print_json(report) if output == "json" else say("\n".join(report_lines(report)))
    raise typer.Exit(EXIT_STATUS[report.status])
