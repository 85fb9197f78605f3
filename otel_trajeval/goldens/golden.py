"""The golden file's format."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from otel_trajeval.model import Trajectory

Match = Literal["subsequence", "exact", "unordered", "subset", "superset", "effects"]
ArgumentMode = Literal["exact", "subset", "ignore"]


class Expect(Struct, frozen=True):
    match: Match = "subsequence"
    only: Literal["tool_calls", "writes"] = "tool_calls"
    args: ArgumentMode | dict[str, ArgumentMode | dict[str, ArgumentMode]] = "exact"  # by tool, then by key
    some_call_has: dict[str, Any] = {}
    max_steps: Annotated[int, Meta(ge=1)] | None = None
    answer_contains: list[str] = []
    # For `match: effects`. Later fields are left out when unset, so that the hash of a golden stays what it was.
    writes: list[str] | UnsetType = UNSET  # tools that count as writes where the policy does not say
    lookups: Literal["one", "any", "none"] | list[str] | UnsetType = UNSET


class Golden(Trajectory, kw_only=True):
    version: str | None = None
    expect: Expect | None = None
    success_criteria: str | None = None  # what a good answer does, for a judge to decide
    slice: str | None = None
    critical: bool = False
    regression: list[str] = []  # checks that must not fire again. Such a case is no example of a good run.
    turns: list[str] | UnsetType = UNSET  # what the user says, where that is more than the query

    @property
    def is_glob(self) -> bool:
        return "*" in (self.task_id or "")

    @property
    def writes(self) -> list[str]:
        return (self.expect.writes or []) if self.expect else []

    @property
    def input(self) -> str | None:
        """What to ask an agent, to run this task."""
        return self.query

    @property
    def label(self) -> str:
        return f"{self.task_id}@{self.version}" if self.version else str(self.task_id)

    @property
    def kinds(self) -> frozenset[str]:
        """A golden that lists no model calls says nothing about them, so distances ignore other kinds."""
        return frozenset(step.kind for step in self.steps) | {"tool_call"}

    @property
    def describes_path(self) -> bool:
        """With no steps, it does only if it says that no call is to be made."""
        forbids_calls = self.expect is not None and self.expect.match in ("exact", "unordered", "subset", "effects")
        return not self.regression and (bool(self.steps) or forbids_calls)
