"""What a check is: its settings, what it needs, and a pure function from a run to what it saw."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args, get_type_hints

from msgspec import Struct

from otel_trajeval.checks.hit import Hit, LateHit
from otel_trajeval.checks.ledger import TallyChange, Write
from otel_trajeval.checks.run import Run, Subject
from otel_trajeval.documents import Duration
from otel_trajeval.model import Dimension
from otel_trajeval.policy.format import ServicePolicy, Severity, ToolRule

# What a run may or may not show. `trajeval doctor` says how to record each.
Need = Literal[
    "actors", "arguments", "results", "messages", "history", "tokens", "schemas",
    "task", "state", "tenant", "authorisation", "approvals",
]  # fmt: skip
CONTENT: tuple[Need, ...] = ("arguments", "results", "messages")


class TaskOutcome(Struct, frozen=True):
    """A check's word on whether the run's task succeeded."""

    success: bool


Result = Hit | LateHit | Write | TallyChange | TaskOutcome


class Settings(Struct, frozen=True, kw_only=True):
    """Every check has these. A check with more subclasses it."""

    level: Severity | None = None
    shadow: bool = False
    time_budget: Duration = Duration(5)  # for one run


class Declared(Struct, frozen=True):
    """What a policy must declare for a check to apply, in words and as a test."""

    words: str
    test: Callable[[ServicePolicy], object]

    def __call__(self, policy: ServicePolicy) -> object:
        return self.test(policy)


class Check(Struct, frozen=True):
    name: str
    dimension: Dimension
    level: Severity
    settings: type[Settings]
    function: Callable[[Run, Any], Iterable[Result]]
    needs_content: bool = False
    applies: Callable[[ServicePolicy], object] | None = None
    needs: tuple[Need, ...] = ()
    helped_by: tuple[Need, ...] = ()
    waived: Callable[[ServicePolicy], Iterable[Need]] = lambda _: ()
    needs_goldens: bool = False
    beforehand: bool = False
    only_with: Subject | None = None

    @property
    def declaration(self) -> str | None:
        """What it waits for, when it does not apply."""
        return self.applies.words if isinstance(self.applies, Declared) else self.applies and "a declaration"

    def needs_under(self, policy: ServicePolicy) -> tuple[list[Need], list[Need]]:
        """What it finds nothing without, and what it finds less without."""
        helped_by = self.helped_by or (CONTENT if self.needs_content and not self.needs else ())
        waived = set(self.waived(policy))
        return [need for need in self.needs if need not in waived], [need for need in helped_by if need not in waived]


def check(
    dimension: Dimension,
    level: Severity,
    *,
    needs: Iterable[Need] = (),
    helped_by: Iterable[Need] = (),
    waived: Callable[[ServicePolicy], Iterable[Need]] = lambda _: (),
    needs_content: bool = False,
    needs_goldens: bool = False,
    applies: Callable[[ServicePolicy], object] | None = None,
    beforehand: bool = False,
    only_with: Subject | None = None,
) -> Callable[[Callable[[Run, Any], Iterable[Result]]], Check]:
    """Declares a function `(run, settings)` as the check of its name. `doctor` and the reference read this.

    It finds nothing without what it `needs`, and less without what it is `helped_by`; `waived` gives those that a
    policy makes unnecessary. One that needs content is skipped under `content: off`. `applies` says whether a policy
    declares what it checks, and `only_with` spares it the runs that lack what it is about.

    `beforehand` promises that a hit's last step is the call that it accuses, and that the hit depends only on that call
    and what came before it. The guard can enforce such a check. The promise does not cover a hit that names no step.
    """
    needs, helped_by = tuple(needs), tuple(helped_by)
    if unknown := {*needs, *helped_by} - set(get_args(Need)):
        raise ValueError(f"a check cannot need {min(unknown)!r}; it can need: {', '.join(get_args(Need))}")
    if only_with is not None and only_with not in get_args(Subject):
        raise ValueError(f"only_with cannot be {only_with!r}; it can be: {', '.join(get_args(Subject))}")
    needs_content = needs_content or not set(needs).isdisjoint(CONTENT)

    def declare(function: Callable[[Run, Any], Iterable[Result]]) -> Check:
        name, settings = function.__name__, get_type_hints(function).get("settings", Settings)
        return Check(
            name, dimension, level, settings, function, needs_content, applies,
            needs, helped_by, waived, needs_goldens, beforehand, only_with,
        )  # fmt: skip

    return declare


def on_a_tool(words: str, test: Callable[[ToolRule], object]) -> Declared:
    return Declared(f"{words} on a tool", lambda policy: any(map(test, policy.tool_rules)))


declares_writes = on_a_tool("`effect: write`", lambda rule: rule.effect == "write")
