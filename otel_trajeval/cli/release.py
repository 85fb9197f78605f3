"""Commands for a release: the gate and the report."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from otel_trajeval.cli.recorded import EXIT_STATUS, Format, Goldens, PolicyFile, print_json, service_settings
from otel_trajeval.cli.terminal import printable, progress_bar, say
from otel_trajeval.model import InputError


def gate(
    suite_file: Annotated[Path, typer.Option("--suite", help="The tasks and the thresholds.")],
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help="Recorded runs.")] = None,
    run: Annotated[str | None, typer.Option(metavar="CMD", help="Run this once for each task and trial.")] = None,
    baseline: Annotated[Path | None, typer.Option(help="Compare with this baseline.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write a baseline of this release.")] = None,
    config: Annotated[Path | None, typer.Option(help="Take the judge from a service configuration.")] = None,
    timeout: Annotated[str | None, typer.Option(metavar="DURATION", help="For one command, such as 90s.")] = None,
    concurrency: Annotated[int | None, typer.Option(min=1, max=256, help="Commands at once.")] = None,
    agent_version: Annotated[str | None, typer.Option(help="By default, the spans' service.version.")] = None,
    junit: Annotated[Path | None, typer.Option(help="Write JUnit XML.")] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write Markdown for a pull request.")] = None,
    json: Annotated[Path | None, typer.Option(help="Write the whole result, which `report` reads.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write the report.")] = None,
    output: Format = "text",
) -> None:
    """Decide on a release: exit 0 to ship it, 1 to stop it, 3 when the evidence is missing."""
    from msgspec.structs import replace

    from otel_trajeval.cli.gate_text import gate_text
    from otel_trajeval.judges.settings import JudgeSettings
    from otel_trajeval.offline import outputs
    from otel_trajeval.offline.gate.junit import as_junit
    from otel_trajeval.offline.gate.markdown import as_markdown
    from otel_trajeval.offline.gate.release import run_gate
    from otel_trajeval.offline.gate.store import as_baseline
    from otel_trajeval.offline.gate.suite import load_suite
    from otel_trajeval.offline.report.page import gate_page

    service = service_settings(config) if config else None
    suite = load_suite(suite_file, *((service.policy, service.goldens) if service else ()))
    suite = replace(suite, timeout=_seconds(timeout) or suite.timeout, concurrency=concurrency or suite.concurrency)
    if not files and not (run or "").strip():
        raise InputError("gate needs recorded runs (FILE...) or a command that makes them (--run CMD)")
    inputs = [suite_file, config, *(files or ())]
    outputs.prepare([save], inputs)  # which alone may replace the baseline
    outputs.prepare([junit, markdown, json, html], [*inputs, baseline, save])
    with progress_bar() as progress:
        result = run_gate(
            suite,
            files=files or [],
            command=run if run and run.strip() else None,
            judge=service.judging if service else JudgeSettings(),
            baseline_file=baseline,
            agent_version=agent_version,
            progress=progress,
        )
    if save and baseline and save.resolve() == baseline.resolve() and result.status != "pass":
        # Or the same release would pass at the second try.
        result.notices.append(f"{save} was left as it is: only a release that passes replaces its own baseline.")
    elif save:
        outputs.write(save, as_baseline(result), atomically=True)
    print_json(result) if output == "json" else say(gate_text(result))
    if junit:
        outputs.write(junit, as_junit(result))
    if markdown:
        outputs.write(markdown, as_markdown(result).encode())
    if json:
        outputs.write(json, msgspec.json.encode(result) + b"\n")
    if html:
        outputs.write(html, gate_page(result).encode())
    raise typer.Exit(EXIT_STATUS[result.status])


def report(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Recorded runs, or one result of `gate`.")
    ] = None,
    destination: Annotated[Path, typer.Option("--output", "-o", help="The page to write.")] = Path("report.html"),
    policy: PolicyFile = None,
    goldens: Goldens = None,
    config: Annotated[
        Path | None,
        typer.Option(help="Alone: the service's recent runs. With files: its policy, goldens and judge."),
    ] = None,
    output: Format = "text",
) -> None:
    """Write one self-contained HTML page: what to fix first, and every run as a timeline."""
    from otel_trajeval.evaluation import Evaluator
    from otel_trajeval.judges.settings import JudgeSettings
    from otel_trajeval.offline import outputs
    from otel_trajeval.offline.report import sources
    from otel_trajeval.offline.report.page import gate_page, runs_page

    service = service_settings(config) if config else None
    result = sources.gate_result(files or [])
    if result and (policy or goldens or config):
        raise InputError("a gate result is already evaluated, so --policy, --goldens and --config do not apply")
    outputs.prepare([destination], [policy, config, *(files or ())])
    if result:
        page, count = gate_page(result), len(result.records)
    else:
        if service:
            policy, goldens = policy or service.policy, goldens or service.goldens
        evaluator = Evaluator.load(policy, goldens)
        if files:
            with progress_bar() as progress:
                source = sources.from_files(files, evaluator, service.judging if service else JudgeSettings(), progress)
        elif service:
            source = sources.from_service(service.storage, evaluator)
        else:
            raise InputError("report needs recorded runs or a gate result (FILE...), or a service (--config F)")
        page, count = runs_page(source), len(source.records)
    outputs.write(destination, page.encode())
    if output == "json":
        print_json({"report": str(destination), "runs": count})
    else:
        say(printable(f"Wrote {destination}, with {count:,} run{'s' * (count != 1)}."))


def _seconds(timeout: str | None) -> float | None:
    from otel_trajeval.documents import Duration

    try:
        seconds = None if timeout is None else Duration.parse(f"{timeout}s" if timeout[-1:].isdigit() else timeout)
    except ValueError as error:
        raise InputError(f"--timeout: {error}") from None
    if seconds is not None and seconds <= 0:
        raise InputError("--timeout: must be longer than 0")
    return seconds
