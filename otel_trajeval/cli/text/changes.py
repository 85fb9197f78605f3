"""A comparison for a terminal."""

from collections.abc import Iterator

import click

from otel_trajeval.changes.change import Change, Comparison, Side
from otel_trajeval.cli.terminal import clipped, dim, printable


def comparison_lines(result: Comparison) -> Iterator[str]:
    yield dim(f"Before: {_size(result.before)}. After: {_size(result.after)}.")
    for change in result.changes:
        yield ""
        yield from change_lines(change)
    if not result.changes:
        yield result.too_few or "No change found."


def change_lines(change: Change) -> Iterator[str]:
    yield click.style(printable(change.message), bold=True)
    for place, sentence in enumerate(change.related):
        yield f"  {'' if place else 'with it:':9} {printable(sentence)}"
    for title, paths in (("before:", change.paths_before), ("after:", change.paths_after)):
        if paths:
            yield f"  {title:9} {clipped(' > '.join(paths[0].steps), 200) or 'no calls'}"
    if change.examples:
        yield dim(f"  examples: {printable(' '.join(change.examples))}")


def _size(side: Side) -> str:
    text = f"{side.runs:,} run{'s' * (side.runs != 1)}" + f" of {printable(side.label or '')}" * bool(side.label)
    return text + f", of which {side.sampled:,} were sampled" * (side.sampled < side.runs)
