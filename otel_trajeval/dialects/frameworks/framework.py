"""What one framework does that no general rule covers."""

from collections.abc import Callable

from msgspec import Struct

from otel_trajeval.dialects.tree import Node


class Framework(Struct, frozen=True):
    scopes: tuple[str, ...]  # each is a part of an instrumentation scope's name
    # Tool names that it keeps for delegation, each with the argument that names the target.
    handoff_tools: dict[str, str] = {}
    handoff_span: str | None = None  # how the name of a handoff's span begins, before ` to <agent>`
    plumbing: tuple[str, ...] = ()  # globs of the calls by which it collects an answer or keeps its books
    # It opens a tool's span before it asks for approval, and marks the pause nowhere.
    pauses_inside_tool_span: bool = False
    correct: Callable[[list[Node]], None] | None = None  # given the nodes of one scope, before they form a tree
