"""What a check is: settings, and a pure function from a run to what it saw."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, get_type_hints

from msgspec import Struct

from otel_trajeval.checks.policy import Severity, Terms
from otel_trajeval.checks.run import Call, Run
from otel_trajeval.model import Dimension


class Settings(Struct, frozen=True, kw_only=True):
    """Every check has these. A check with more subclasses it."""

    level: Severity | None = None
    shadow: bool = False


class Hit(Struct, gc=False):
    message: str
    steps: list[int] = []
    agent: str | None = None
    tool: str | None = None
    flag: str | None = None  # what follows the check's name in `structural_flags`
    unknown: bool = False  # missing telemetry leaves it open
    at_most: Literal["fail", "warn"] | None = None  # the evidence does not support a higher level
    about: str | None = None  # hits that agree in this, the agent and the tool become one finding


class Check(Struct, frozen=True):
    name: str
    dimension: Dimension
    level: Severity
    settings: type[Settings]
    function: Callable[[Run, Any], Iterable[Hit]]
    needs_content: bool = False
    applies: Callable[[Terms], object] | None = None


def check(
    dimension: Dimension,
    level: Severity,
    *,
    needs_content: bool = False,
    applies: Callable[[Terms], object] | None = None,
) -> Callable[[Callable[[Run, Any], Iterable[Hit]]], Check]:
    """Declares a function `(run, settings)` as the check of its name.

    One that `needs_content` is skipped under `content: off`. `applies` says whether a policy declares what it needs.
    """

    def declare(function: Callable[[Run, Any], Iterable[Hit]]) -> Check:
        settings = get_type_hints(function).get("settings", Settings)
        return Check(function.__name__, dimension, level, settings, function, needs_content, applies)

    return declare


def any_tool(test: Callable[[Any], object]) -> Callable[[Terms], bool]:
    return lambda policy: any(map(test, policy.tools.values()))


declares_writes = any_tool(lambda rule: rule.effect == "write")


def on_call(
    call: Call,
    rest: str,
    *,
    after: Iterable[Call] = (),
    unknown: bool = False,
    at_most: Literal["fail", "warn"] | None = None,
) -> Hit:
    """`<agent> called <tool> at step <n><rest>`. A call that may not be one is never accused."""
    verb = "called" if call.certain else "may have called"
    message = f"{call.actor} {verb} {call.tool} at step {call.index}{rest}"
    steps = [*(earlier.index for earlier in after), call.index]
    return Hit(message, steps, call.step.actor, call.step.name, call.tool, unknown or not call.certain, at_most)


def at(steps: list[int]) -> str:
    """`at step 4`, or `at steps 4, 6, 8`."""
    shown = ", ".join(map(str, steps[:8])) + (", …" if len(steps) > 8 else "")
    return f"at step {shown}" if len(steps) == 1 else f"at steps {shown}"


def quoted(value: str) -> str:
    """Whole or not at all: redaction cannot recognise half of a secret."""
    return repr(value) if len(value) <= 100 else "a long value"
