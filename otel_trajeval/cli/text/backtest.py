"""A backtest, for people."""

from collections.abc import Iterator

import click

from otel_trajeval.backtest.tally import Backtest, Move
from otel_trajeval.cli.terminal import coloured, dim, printable


def move_lines(result: Backtest) -> Iterator[str]:
    moves = [move for move in result.checks if move.moves]
    for move in moves:
        yield from _lines(move)
        yield ""
    if moves:
        yield f"The new policy was tried on {_runs(result.runs)}."
    elif result.runs and not any(move.is_blind for move in result.checks):
        yield f"No check's count changes in {_runs(result.runs)}{', as far as the sample shows' * bool(result.checks)}."


def _lines(move: Move) -> Iterator[str]:
    about = "" if move.exact else "about "
    is_known = move.with_content > move.undecided or move.gained or move.exact or not move.need_content
    after = f"{about}{_runs(move.after)}" if is_known else "?"
    certainty = "exact" if move.exact else f"95% interval {move.low:,} to {move.high:,}"
    yield f"{click.style(printable(move.check), bold=True)}: {move.before:,} → {after}  {dim(certainty)}"
    level = f", at levels up to {coloured(move.level)}" if move.level else ""
    if move.gained:
        yield f"  It would have found {about}{move.gained:,} more{level}."
    if move.lost:
        yield f"  It would no longer find {about}{move.lost:,}, such as {printable(', '.join(move.lost_examples))}."
    if move.regraded:
        yield f"  It would have given {about}{move.regraded:,} another level{level}."
    if move.inconclusive:
        yield f"  It would have left {_runs(move.inconclusive)} inconclusive, for lack of telemetry."
    if move.need_content and not move.exact:
        yield f"  It needs the content of {_runs(move.need_content)}, and history has that of {move.with_content:,}."
    if move.undecided:
        cause = "what it reads was redacted or not recorded, or is in other runs"
        yield f"  Of those, {move.undecided:,} cannot be decided: {cause}."
    if move.altered:
        yield f"  {_runs(move.altered)} cannot be decided: history holds a name or an id of theirs redacted or cut."
    if others := [run for run in move.examples if run not in move.lost_examples]:
        yield dim(f"  Examples: {printable(', '.join(others[:3]))}")


def caveats(result: Backtest) -> Iterator[str]:
    if not result.runs:
        yield "Too few runs to tell: history has none under these filters."
    if blind := [move.check for move in result.checks if move.is_blind]:
        remedy = "Raise the sampling rate, or run the backtest on files."
        yield printable(f"Too few runs have stored content to tell for {', '.join(blind)}. {remedy}")
    if still := [move for move in result.checks if not move.moves and not move.is_blind]:
        reach = max(max(move.high - move.before, move.before - move.low) for move in still)
        names = ", ".join(move.check for move in still)
        yield printable(f"The sample shows no change for {names}. It could miss a change of up to {_runs(reach)}.")
    yield from result.notes


def _runs(count: int) -> str:
    return f"{count:,} run{'s' * (count != 1)}"
