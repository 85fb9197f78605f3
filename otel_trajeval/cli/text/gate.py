"""A gate result on one screen."""

from collections.abc import Iterator

import click

from otel_trajeval.cli.terminal import clipped, coloured, dim, printable
from otel_trajeval.gate.formatting import listed
from otel_trajeval.gate.result import GateResult
from otel_trajeval.gate.summary import Summary, summarise

_MARKS = {"fail": "✗", "pass": "✓", "": " "}
_MAX_DIFFS = 3


def gate_text(result: GateResult) -> str:
    # GitHub Actions obeys `##[command]` anywhere in a log, and `::command` where a line starts. None starts so here.
    return "\n".join(_lines(summarise(result, most=5))).replace("##[", "## [")


def _lines(summary: Summary) -> Iterator[str]:
    yield f"{coloured(summary.status.upper())}  {summary.headline}"
    outputs = set()
    for reason in summary.reasons:
        title = click.style(reason.title, fg="red" if reason.status == "fail" else "yellow")
        yield f"  {title}: {clipped(reason.text, 400)}"
        if reason.output and reason.output not in outputs:
            outputs.add(reason.output)
            yield from (f"    {dim('│')} {printable(line.expandtabs())}" for line in reason.output.split("\n"))
    for diff in summary.diffs[:_MAX_DIFFS]:
        yield f"\n  task {clipped(diff.title, 400)}"
        yield from (f"    {dim('│')} {printable(line)}" for line in diff.lines)
    if summary.lines:
        yield ""
        yield from _table(summary)
        yield dim(f"  {summary.footnote}")
    yield ""
    for what, flips in (("broke", summary.broke), ("fixed", summary.fixed)):
        if flips:
            yield f"{what} ({len(flips)}): {printable(listed(flips, 3))}"
    yield from (f"changed: {printable(change)}" for change in summary.changes)
    yield from (f"note: {printable(notice)}" for notice in summary.notices)
    yield dim(printable(summary.versions))


def _table(summary: Summary) -> Iterator[str]:
    rows = [[*map(printable, cells)] for cells in (summary.columns, *(line.cells for line in summary.lines))]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    header, *body = (
        "  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip() for label, *cells in rows
    )
    yield dim(f"  {header}")
    for line, text in zip(summary.lines, body, strict=True):
        yield click.style(f"{_MARKS[line.status]} {text}", fg="red" if line.status == "fail" else None)
