"""The golden file's format, and the signatures by which runs are compared."""

from collections.abc import Container
from typing import Annotated, Literal

from msgspec import Meta, Struct

from otel_trajeval.model import Trajectory


class Expect(Struct, frozen=True):
    match: Literal["subsequence", "exact", "unordered", "subset", "superset"] = "subsequence"
    only: Literal["tool_calls", "writes"] = "tool_calls"
    args: Literal["exact", "subset", "ignore"] = "exact"
    max_steps: Annotated[int, Meta(ge=1)] | None = None
    answer_contains: list[str] = []


class Golden(Trajectory, kw_only=True):
    version: str | None = None
    expect: Expect | None = None
    success_criteria: str | None = None  # what a good answer does, for a judge to decide
    slice: str | None = None

    @property
    def input(self) -> str | None:
        """What to ask an agent, to run this task."""
        return self.query

    @property
    def label(self) -> str:
        return f"{self.task_id}@{self.version}" if self.version else str(self.task_id)

    @property
    def kinds(self) -> frozenset[str]:
        """A golden that lists only tool calls says nothing about model calls, so distances ignore other kinds."""
        return frozenset(step.kind for step in self.steps) or frozenset({"tool_call"})


def signatures(run: Trajectory, kinds: Container[str]) -> list[str]:
    """`actor:kind:name` for each step. A model's name is left out: changing the model changes no path."""
    return [
        f"{step.actor}:{step.kind}:{'' if step.kind == 'llm_call' else step.name}"
        for step in run.steps
        if step.kind in kinds
    ]
