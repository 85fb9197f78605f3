"""What a check is: settings, and a pure function from a run to what it saw."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, get_type_hints

from msgspec import Struct

from otel_trajeval.checks.run import Run
from otel_trajeval.model import Dimension

Severity = Literal["critical", "fail", "warn", "off"]


class Settings(Struct, frozen=True, kw_only=True):
    """Every check has these. A check with more subclasses it."""

    level: Severity | None = None


class Hit(Struct, gc=False):
    """`unknown` says that missing telemetry leaves it open, and `mild` caps its level at `warn`."""

    message: str
    steps: list[int] = []
    agent: str | None = None
    tool: str | None = None
    flag: str | None = None  # what follows the check's name in `structural_flags`
    unknown: bool = False
    mild: bool = False


class Check(Struct, frozen=True):
    name: str
    dimension: Dimension
    level: Severity
    settings: type[Settings]
    function: Callable[[Run, Any], Iterable[Hit]]


def check(dimension: Dimension, level: Severity) -> Callable[[Callable[[Run, Any], Iterable[Hit]]], Check]:
    """Declares a function `(run, settings)` as the check of its name."""

    def declare(function: Callable[[Run, Any], Iterable[Hit]]) -> Check:
        return Check(function.__name__, dimension, level, get_type_hints(function)["settings"], function)

    return declare


def at(steps: list[int]) -> str:
    """`at step 4`, or `at steps 4, 6, 8`."""
    shown = ", ".join(map(str, steps[:8])) + (", …" if len(steps) > 8 else "")
    return f"at step {shown}" if len(steps) == 1 else f"at steps {shown}"
