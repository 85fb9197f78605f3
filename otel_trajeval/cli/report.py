"""`trajeval report`."""

from collections.abc import Sequence
from pathlib import Path

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH, service_settings
from otel_trajeval.cli.terminal import print_json, printable, progress_bar, say
from otel_trajeval.model import InputError


@click.command(short_help="Write one self-contained HTML page.", epilog=FILES_HELP)
@options.optional_files
@click.option("--output", "-o", "destination", type=PATH, default="report.html", help="The page to write.")
@options.policy
@options.goldens
@click.option(
    "--config",
    type=PATH,
    help="Report on this service's recent runs. With files, use only its policy, goldens and judge.",
)
@options.output_format
def report(
    files: Sequence[Path],
    destination: Path,
    policy: Path | None,
    goldens: Path | None,
    config: Path | None,
    output: str,
) -> None:
    """Write one self-contained HTML page: what to fix first, and every run as a timeline."""
    from otel_trajeval.documents import writing
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.judges.settings import JudgeSettings
    from otel_trajeval.report import sources
    from otel_trajeval.report.page import gate_page, runs_page

    if config and not files:
        options.refuse("--policy", "--goldens", because="the service's runs keep the verdicts that it gave them")
    service = service_settings(config) if config else None
    result = sources.gate_result([*files])
    if result and (policy or goldens or config):
        raise InputError("a gate result is already evaluated, so --policy, --goldens and --config do not apply")
    writing.prepare([destination], [policy, config, *files])
    if result:
        page, count = gate_page(result), len(result.records)
    else:
        if service:
            policy, goldens = policy or service.policy, goldens or service.goldens
        evaluator = Evaluator.load(policy, goldens)
        if files:
            with progress_bar() as progress:
                source = sources.from_files(
                    [*files], evaluator, service.judging if service else JudgeSettings(), progress
                )
        elif service:
            source = sources.from_service(service, evaluator)
        else:
            raise InputError("report needs recorded runs or a gate result (FILE...), or a service (--config F)")
        page, count = runs_page(source), len(source.records)
    writing.write(destination, page.encode())
    if output == "json":
        print_json({"report": str(destination), "runs": count})
    else:
        say(printable(f"Wrote {destination}, with {count:,} run{'s' * (count != 1)}."))
