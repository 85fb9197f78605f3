"""What a comparison concludes. Gate results and the service's state store these: add fields only with defaults."""

from typing import Literal

from msgspec import Struct

Kind = Literal[
    "telemetry",
    "tool_failures",
    "routing",
    "new_tool",
    "order",
    "tool_gone",
    "tool_usage",
    "repeats",
    "ending",
    "finding",
    "length",
    "tokens",
    "cost",
]


class CommonPath(Struct):
    steps: list[str]
    share: float  # of the runs that it is listed for
    example: str  # a trace id


class Change(Struct, kw_only=True):
    kind: Kind
    tools: list[str]  # those that the message names, and then those of `related`
    agents: list[str] = []  # of a change in routing
    before: float  # a share from 0 to 1; for length, tokens and cost, the mean per run
    after: float
    message: str
    examples: list[str]  # trace ids of later runs that show it
    examples_before: list[str] = []
    p: float = 1  # before the correction for the number of tests
    mix: bool = False  # another mix of tasks could explain it
    related: list[str] = []  # a sentence for each difference that goes with it
    paths_before: list[CommonPath] = []  # of the runs that show the old behaviour
    paths_after: list[CommonPath] = []  # and the new


class Side(Struct, kw_only=True):
    label: str | None
    runs: int
    sampled: int  # of those, how many were compared
    clusters: int  # of the sampled runs that lack no steps
    paths: list[CommonPath]


class Comparison(Struct, kw_only=True):
    changes: list[Change]  # the weightiest first
    before: Side
    after: Side
    too_few: str | None  # why an empty list does not mean "no change"
