"""A diagnosis, for people."""

import textwrap
from collections.abc import Iterator

import click

from otel_trajeval.cli.terminal import clipped, dim, printable
from otel_trajeval.doctor.diagnosis import Diagnosis, as_yaml
from otel_trajeval.doctor.facts import FACTS

_HEADINGS = {
    "ready": "Checks that can run",
    "partial": "Checks that can run in part",
    "blind": "Checks that cannot run on these spans",
    "undeclared": "Checks that wait for a policy or goldens",
    "off": "Checks that the policy switches off",
}


def diagnosis_lines(diagnosis: Diagnosis) -> Iterator[str]:
    def titles(facts: list[str]) -> str:
        return ", ".join(FACTS[fact].title for fact in facts)

    runs = f"{diagnosis.runs:,} run{'s' * (diagnosis.runs != 1)}, {diagnosis.inconclusive:,} inconclusive"
    yield f"{click.style(clipped(diagnosis.service or 'unnamed service', 80), bold=True)}: {runs}"
    no_dialect = "unknown" if diagnosis.spans else "none; these are trajectories, not spans"
    yield f"  Dialect: {', '.join(diagnosis.dialects) or no_dialect}"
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
    if diagnosis.spans:
        yield "\nSome spans are in no known vocabulary. Check this guess, and add it to the policy\n  spans:"
        yield from (f"    - {printable(as_yaml(entry))}" for entry in diagnosis.spans)


def _wrapped(text: str) -> str:
    return textwrap.fill(
        text, 110, initial_indent="  ", subsequent_indent="      ", break_long_words=False, break_on_hyphens=False
    )
