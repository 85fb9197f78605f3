"""Commands for a team's first day."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_trajeval.cli import options
from otel_trajeval.cli.options import FILES_HELP, PATH
from otel_trajeval.cli.recorded import print_json
from otel_trajeval.cli.terminal import clipped, dim, printable, progress_bar, say

if TYPE_CHECKING:
    from otel_trajeval.offline.doctor.diagnosis import Diagnosis

_HEADINGS = {
    "ready": "Checks that can run",
    "partial": "Checks that can run in part",
    "blind": "Checks that cannot run on these spans",
    "undeclared": "Checks that wait for a policy or goldens",
    "off": "Checks that the policy switches off",
}


@click.command()
@click.argument("folder", type=PATH, default=".")
@click.option("--force", is_flag=True, help="Replace files that exist.")
@options.output_format
def init(folder: Path, force: bool, output: str) -> None:
    """Write a starter configuration and policy."""
    from otel_trajeval.demo.starter import write_starter

    written = write_starter(folder, replace=force)
    if output == "json":
        print_json({"written": list(map(str, written))})
        return
    config, policy, traces = (
        shlex.quote(str(folder / name)) for name in ("trajeval.yaml", "policy.yaml", ".trajeval/traces.jsonl")
    )
    say(f"Wrote {', '.join(map(str, written))}.\n\nStart the service:\n  trajeval serve --config {config}")
    say("Run your agent with:\n  OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318")
    say(f"Its spans are recorded, with their raw content, in {traces}. Then:")
    say(f"  trajeval doctor {traces}\n  trajeval learn {traces} -o {policy} --force")


@click.command(short_help="Say what traces show, and which checks can run.", epilog=FILES_HELP)
@options.files
@options.policy
@options.goldens
@options.output_format
def doctor(files: Sequence[Path], policy: Path | None, goldens: Path | None, output: str) -> None:
    """Say what these traces show, which checks can run on them, and how to switch on what is missing."""
    from otel_trajeval.offline.doctor.diagnosis import diagnose

    with progress_bar() as progress:
        diagnoses = diagnose(files, policy, goldens, progress)
    if output == "json":
        for diagnosis in diagnoses:
            print_json(diagnosis)
    else:
        say("\n\n".join("\n".join(_lines(diagnosis)) for diagnosis in diagnoses))


def _lines(diagnosis: "Diagnosis") -> Iterator[str]:
    from otel_trajeval.offline.doctor.facts import FACTS

    def titles(facts: list[str]) -> str:
        return ", ".join(FACTS[fact].title for fact in facts)

    runs = f"{diagnosis.runs:,} run{'s' * (diagnosis.runs != 1)}, {diagnosis.inconclusive:,} inconclusive"
    yield f"{click.style(clipped(diagnosis.service or 'unnamed service', 80), bold=True)}: {runs}"
    yield f"  Dialect: {', '.join(diagnosis.dialects) or 'none; these are trajectories, not spans'}"
    if diagnosis.scopes:
        scopes = clipped(", ".join(diagnosis.scopes), 200)
        yield f"  Instrumentation: {', '.join(diagnosis.instrumentations) or 'not a known one'} {dim(f'({scopes})')}"

    yield "\nThe spans show"
    remedies: dict[str, list[str]] = {}
    for name, shown in diagnosis.facts.items():
        if shown.remedy:
            remedies.setdefault(shown.remedy, []).append(name)
        if shown.runs or (shown.of and FACTS[name].is_expected):
            word, colour = (
                ("no", "red") if not shown.runs else ("some", "yellow") if shown.runs < shown.of else ("yes", "green")
            )
            count = dim(f"{shown.runs:,} of {shown.of:,}")
            yield f"  {click.style(f'{word:4}', fg=colour)}  {FACTS[name].title:16} {count}"
    if not diagnosis.facts["tool_calls"].of:
        yield "  No run called a tool. Record one that does, to see whether calls are shown."

    for state, heading in _HEADINGS.items():
        by_cause: dict[str, list[str]] = {}
        for name, check in diagnosis.checks.items():
            if check.state == state:
                cause = f"needs {check.declare or titles(check.lacks)}" if check.declare or check.lacks else ""
                by_cause.setdefault(cause, []).append(
                    name + f" (unknown in {check.unknown_runs:,})" * bool(check.unknown_runs)
                )
        if by_cause:
            yield f"\n{heading}"
        for cause, names in by_cause.items():
            yield _wrapped(printable(", ".join(names)) + f": {cause}" * bool(cause))

    if remedies:
        yield "\nTo show more"
    for remedy, facts in remedies.items():
        yield _wrapped(f"{titles(facts)}: {remedy}")


def _wrapped(text: str) -> str:
    return textwrap.fill(
        text, 110, initial_indent="  ", subsequent_indent="      ", break_long_words=False, break_on_hyphens=False
    )
