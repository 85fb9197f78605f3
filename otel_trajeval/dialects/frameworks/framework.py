"""What one framework does that no general rule covers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final, final

from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.vocabularies.vocabulary import Role

# Derived attributes of a tool's span.
IS_PLUMBING: Final = "tool.is_plumbing"  # for an emitter of many frameworks, where a name alone does not say so
BARE_NAME: Final = "tool.bare_name"  # without the prefix of its server or plugin


@final
@dataclass  # whose fields compiled code reads directly, unlike a `Struct`'s
class Framework:
    scopes: tuple[str, ...]  # each is a part of an instrumentation scope's name
    dialect: str | None = None  # for an emitter whose scope the application chooses: `correct` gets all its nodes
    # Tool names that it keeps for delegation, each with the argument that names the target.
    handoff_tools: dict[str, str] = field(default_factory=dict)
    handoff_span: str | None = None  # how the name of a handoff's span begins, before ` to <agent>`
    # The calls by which it collects an answer or keeps its books. A name may end in `*`.
    plumbing: tuple[str, ...] = ()
    answer_tools: str | None = None  # a model span's key that lists more such calls, which the application named
    answer_results: tuple[str, ...] = ()  # or how the results begin that it gives to them
    denial: str | None = None  # a pattern for the whole of what it gives the model in place of a denied call's result
    pending: str | None = None  # and in place of a result that waits for approval
    traces_models: bool = False  # an agent's span never comes without those of its model calls
    totals_span_turns: bool = False  # an agent span's token counts include its earlier turns'
    # It opens a tool's span before it asks for approval, and marks the pause nowhere.
    pauses_inside_tool_span: bool = False
    links_every_message: bool = False  # and all the messages that follow from one are the same run
    correct: Callable[[list[Node]], None] | None = None  # given the nodes of one scope, before they form a tree


def ancestors_of(nodes: list[Node], role: Role) -> set[Node]:
    """The nodes that have one of this role beneath them."""
    by_id = {node.span.span_id: node for node in nodes}
    found: set[Node] = set()
    for node in nodes:
        above = by_id.get(node.parent_id) if node.role == role else None
        while above is not None and above not in found:
            found.add(above)
            above = by_id.get(above.parent_id)
    return found
