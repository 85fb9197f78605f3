"""`trajeval gate`."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH, service_settings
from otel_trajeval.cli.terminal import EXIT_STATUS, print_json, progress_bar, say
from otel_trajeval.model import InputError


@click.command(short_help="Decide whether a release can ship.", epilog=FILES_HELP)
@click.option(
    "--suite", "suite_file", type=PATH, required=True, help="The suite file, which lists the tasks and the thresholds."
)
@options.optional_files
@click.option("--run", metavar="CMD", help="Run this command once for each trial of each task.")
@click.option("--baseline", type=PATH, help="Compare with this baseline.")
@click.option("--save", type=PATH, help="Save this release as a baseline in this file.")
@click.option("--policy", type=PATH, help="Use this policy instead of the suite's.")
@click.option("--config", type=PATH, help="Take the judge from a service configuration.")
@click.option("--timeout", metavar="DURATION", help="The time limit for each command, such as 90s.")
@click.option("--concurrency", type=click.IntRange(1, 256), help="How many commands run at the same time.")
@click.option("--agent-version", help="The version of the agent. By default, it is the spans' service.version.")
@click.option("--junit", type=PATH, help="Write the result to this file as JUnit XML.")
@click.option("--markdown", type=PATH, help="Write a Markdown summary for a pull request to this file.")
@click.option("--json", type=PATH, help="Write the full result to this file, which `report` can read.")
@click.option("--html", type=PATH, help="Write the HTML report to this file.")
@options.output_format
def gate(
    suite_file: Path,
    files: Sequence[Path],
    run: str | None,
    baseline: Path | None,
    save: Path | None,
    policy: Path | None,
    config: Path | None,
    timeout: str | None,
    concurrency: int | None,
    agent_version: str | None,
    junit: Path | None,
    markdown: Path | None,
    json: Path | None,
    html: Path | None,
    output: str,
) -> None:
    """Decide whether a release can ship.

    The exit status is 0 if it can, 1 if it cannot, and 3 if there is not enough evidence.
    """
    from msgspec.structs import replace

    from otel_trajeval.cli.text.gate import gate_text
    from otel_trajeval.documents import writing
    from otel_trajeval.gate.junit import as_junit
    from otel_trajeval.gate.markdown import as_markdown
    from otel_trajeval.gate.notices import saving_notices
    from otel_trajeval.gate.release import run_gate
    from otel_trajeval.gate.store import as_baseline
    from otel_trajeval.gate.suite import load_suite
    from otel_trajeval.judges.settings import JudgeSettings
    from otel_trajeval.report.page import gate_page

    service = service_settings(config) if config else None
    questions = service.judging.reported_questions if service else []
    suite = load_suite(
        suite_file, *((service.policy, service.goldens) if service else ()), instead=policy, questions=questions
    )
    suite = replace(suite, timeout=_seconds(timeout) or suite.timeout, concurrency=concurrency or suite.concurrency)
    if not files and not (run or "").strip():
        raise InputError("gate needs recorded runs (FILE...) or a command that makes them (--run CMD)")
    if not (run or "").strip():
        options.refuse("--run", "--timeout", "--concurrency", because="there is no command to run")
    inputs = [suite_file, policy, config, *files]
    writing.prepare([save], inputs)  # which alone may replace the baseline
    writing.prepare([junit, markdown, json, html], [*inputs, baseline, save])
    with progress_bar() as progress:
        result = run_gate(
            suite,
            files=[*files],
            command=run,
            judge=service.judging if service else JudgeSettings(),
            baseline_file=baseline,
            agent_version=agent_version,
            progress=progress,
        )
    if save and baseline and save.resolve() == baseline.resolve() and result.status != "pass":
        # Or the same release would pass at the second try.
        result.notices.append(f"{save} was left as it is: only a release that passes replaces its own baseline.")
    elif save:
        result.notices += saving_notices(result)
        writing.write(save, as_baseline(result), atomically=True)
    print_json(result) if output == "json" else say(gate_text(result))
    if junit:
        writing.write(junit, as_junit(result))
    if markdown:
        writing.write(markdown, as_markdown(result).encode())
    if json:
        writing.write(json, msgspec.json.encode(result) + b"\n")
    if html:
        writing.write(html, gate_page(result).encode())
    sys.exit(EXIT_STATUS[result.status])


def _seconds(timeout: str | None) -> float | None:
    from otel_trajeval.documents import Duration

    try:
        seconds = None if timeout is None else Duration.parse(f"{timeout}s" if timeout[-1:].isdigit() else timeout)
    except ValueError as error:
        raise InputError(f"--timeout: {error}") from None
    if seconds is not None and seconds <= 0:
        raise InputError("--timeout: must be longer than 0")
    return seconds
