"""What the reader knows about agents, model calls and tool calls before they become steps."""

from operator import attrgetter
from typing import Any, Final, Literal

from otel_trajeval.dialects.messages import Message
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.usage import NO_USAGE
from otel_trajeval.model import Doubt
from otel_trajeval.otlp import Span

# Start time, place in the tree, and place among the things that one span gives rise to. With its length in its type,
# compiled code would build it anew for each comparison.
Order = tuple[int, ...]
by_order: Final = attrgetter("order")


class Agent:
    """One spell of work by one agent."""

    def __init__(
        self,
        name: str | None,
        key: str | None,
        order: Order,
        end: int,
        node: Node | None = None,
        parent: "Agent | None" = None,
        via: "ToolCall | None" = None,
    ) -> None:
        self.name = name
        self.key = key
        self.order = order
        self.end = end
        self.node = node
        self.parent = parent
        self.via = via  # the tool span that it runs beneath
        self.worked = False
        self.in_guardrail = False


class ModelCall:
    def __init__(
        self,
        nodes: list[Node],
        order: Order,
        model: str | None,
        input_tokens: int | None,
        output_tokens: int | None,
        error: str | None,
        output: list[Message],
    ) -> None:
        self.nodes = nodes  # every span that recorded it, the most direct first
        self.order = order
        self.model = model
        self.input_tokens = input_tokens
        self.output_tokens = output_tokens
        self.usage = NO_USAGE  # also has the parts of those counts that are priced apart
        self.error = error
        self.output = output
        self.agent: Agent | None = None
        self.is_aside = False  # a tool or a guardrail made it, so it is no part of the agent's conversation
        self.input: list[Message] | None = None  # read on demand: it is most of a trace's bytes


class ToolCall:
    def __init__(
        self,
        node: Node | None,
        order: Order,
        start: int,
        end: int,
        name: str | None,
        args: dict[str, Any] | None,
        call_id: str | None,
        state: Literal["ran", "waiting", "denied", "plumbing"] = "ran",
        agent: Agent | None = None,
        asked_by: ModelCall | None = None,
    ) -> None:
        self.node = node  # None when only a model's request shows it
        self.order = order
        self.start = start
        self.end = end
        self.name = name
        self.args = args
        self.call_id = call_id
        self.state = state
        self.output: str | None = None
        self.error: str | None = None
        self.error_type: str | None = None
        self.is_cut = False  # its output is only the beginning of the real one
        self.is_stopped = False  # it was denied by trajeval's guard, and not by a person
        self.args_are_named = True
        self.is_handoff = False
        self.started_agent = False
        self.target: str | None = None
        self.doubt: Doubt | None = None
        self.agent = agent
        self.asked_by = asked_by
        self.asked_args: dict[str, Any] | None = None
        self.twins: tuple[Node, ...] = ()  # the other spans that recorded it


def overlap(first: Span, second: Span) -> bool:
    return (first.start < second.end and second.start < first.end) or (first.start, first.end) == (
        second.start,
        second.end,
    )
