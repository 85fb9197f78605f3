"""What the reader knows about agents, model calls and tool calls before they become steps."""

from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct

from otel_trajeval.dialects.messages import Message
from otel_trajeval.dialects.tree import Node
from otel_trajeval.model import Doubt
from otel_trajeval.otlp import Span

Order = tuple[int, int, int]  # start time, place in the tree, place among the things that one span gives rise to
by_order = attrgetter("order")


class Agent(Struct, eq=False):
    """One spell of work by one agent."""

    name: str | None
    key: str | None
    order: Order
    end: int
    node: Node | None = None
    parent: "Agent | None" = None
    via: "ToolCall | None" = None  # the tool span that it runs beneath
    worked: bool = False


class ModelCall(Struct, eq=False):
    nodes: list[Node]  # every span that recorded it, the most direct first
    order: Order
    model: str | None
    input_tokens: int | None
    output_tokens: int | None
    error: str | None
    output: list[Message]
    agent: Agent | None = None
    inside_tool: bool = False
    input: list[Message] | None = None  # read on demand: it is most of a trace's bytes


class ToolCall(Struct, eq=False):
    node: Node | None  # None when only a model's request shows it
    order: Order
    start: int
    end: int
    name: str | None
    args: dict[str, Any] | None
    call_id: str | None
    state: Literal["ran", "waiting", "denied", "plumbing"] = "ran"
    output: str | None = None
    error: str | None = None
    args_are_named: bool = True
    is_handoff: bool = False
    target: str | None = None
    doubt: Doubt | None = None
    agent: Agent | None = None
    asked_by: ModelCall | None = None
    asked_args: dict[str, Any] | None = None
    twins: tuple[Node, ...] = ()  # the other spans that recorded it


def overlap(first: Span, second: Span) -> bool:
    return (first.start < second.end and second.start < first.end) or (first.start, first.end) == (
        second.start,
        second.end,
    )
