"""Text for a terminal. What a run said is printed as text, never as control codes."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
import msgspec

from otel_trajeval.model.content import printable as printable

EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}

_COLOURS = {"critical": "red", "fail": "red", "warn": "yellow", "unknown": "yellow", "inconclusive": "yellow"}
_PATIENCE = 0.5  # seconds before a progress bar appears


def clipped(text: str, width: int) -> str:
    short = " ".join(text[: width * 4].split())
    return printable(short if len(short) <= width else f"{short[: width - 1]}…")


def coloured(word: str) -> str:
    """A level or a status."""
    return click.style(word, fg=_COLOURS.get(word.lower(), "green"), bold=True)


def dim(text: str) -> str:
    return click.style(text, dim=True)


def say(text: str) -> None:
    click.echo(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding), color=_colour_choice())


def _colour_choice() -> bool | None:
    return False if os.environ.get("NO_COLOR") else None


@contextmanager
def progress_bar() -> Iterator[Callable[[str, int, int | None], None] | None]:
    """On standard error, when that is a terminal and the work turns out to be long."""
    if not sys.stderr.isatty():
        yield None
        return
    began = time.monotonic()
    bar: Any = None

    def advance(what: str, done: int, total: int | None) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - began > _PATIENCE:
            from rich.console import Console
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

            columns = (BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn())
            console = Console(stderr=True)
            bar = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
            bar.add_task(what, total=total)
            bar.start()
        if bar is not None:
            bar.update(0, description=what, completed=done, total=total)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
