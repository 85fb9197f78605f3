"""What a check is: settings, and a pure function from a run to what it saw."""

from collections.abc import Callable, Iterable
from typing import Any, get_type_hints

from msgspec import Struct

from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Dimension
from otel_trajeval.policy.format import ServicePolicy, Severity


class Settings(Struct, frozen=True, kw_only=True):
    """Every check has these. A check with more subclasses it."""

    level: Severity | None = None
    shadow: bool = False


class Check(Struct, frozen=True):
    name: str
    dimension: Dimension
    level: Severity
    settings: type[Settings]
    function: Callable[[Run, Any], Iterable[Hit]]
    needs_content: bool = False
    applies: Callable[[ServicePolicy], object] | None = None


def check(
    dimension: Dimension,
    level: Severity,
    *,
    needs_content: bool = False,
    applies: Callable[[ServicePolicy], object] | None = None,
) -> Callable[[Callable[[Run, Any], Iterable[Hit]]], Check]:
    """Declares a function `(run, settings)` as the check of its name.

    One that `needs_content` is skipped under `content: off`. `applies` says whether a policy declares what it needs.
    """

    def declare(function: Callable[[Run, Any], Iterable[Hit]]) -> Check:
        settings = get_type_hints(function).get("settings", Settings)
        return Check(function.__name__, dimension, level, settings, function, needs_content, applies)

    return declare


def any_tool(test: Callable[[Any], object]) -> Callable[[ServicePolicy], bool]:
    return lambda policy: any(map(test, policy.tools.values()))


declares_writes = any_tool(lambda rule: rule.effect == "write")
