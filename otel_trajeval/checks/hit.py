"""What a check reports, and how it words that. The runner turns hits into findings."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from otel_trajeval.checks.call import Call


class Hit(Struct, gc=False):
    message: str
    steps: list[int] = []
    agent: str | None = None
    tool: str | None = None
    flag: str | None = None  # what follows the check's name in `structural_flags`
    unknown: bool = False  # missing telemetry leaves it open
    at_most: Literal["fail", "warn"] | None = None  # the evidence does not support a higher level
    about: str | None = None  # hits that agree in this, the agent and the tool become one finding


class Culprit(Struct, array_like=True):
    """A call in another run. Stored in the ledger: add fields only at the end, with defaults."""

    trace_id: str
    step: int | None = None
    span_id: str | None = None
    actor: str | None = None
    tool: str | None = None
    service_version: str | None = None
    is_sure: bool = True  # False when something else might excuse it
    service: str | None = None


class LateHit(Struct):
    """A hit on a later turn that was checked before this one."""

    culprit: Culprit
    hit: Hit
    in_same_conversation: bool = False  # otherwise nothing is known of its tenant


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


def raised(error: Exception, *, unknown: bool = True) -> Hit:
    """Not with the error's text, which may quote the run."""
    return Hit(f"the check raised {type(error).__name__}", unknown=unknown, about="raised")


def over_budget(seconds: float, *, unknown: bool) -> Hit:
    return Hit(f"the check was stopped at its time_budget of {seconds:g} s", unknown=unknown, about="raised")


def at(steps: list[int]) -> str:
    """`at step 4`, or `at steps 4, 6, 8`."""
    shown = ", ".join(map(str, steps[:8])) + (", …" if len(steps) > 8 else "")
    return f"at step {shown}" if len(steps) == 1 else f"at steps {shown}"


def quoted(value: str) -> str:
    """Whole or not at all: redaction cannot recognise half of a secret."""
    return repr(value) if len(value) <= 100 else "a long value"
