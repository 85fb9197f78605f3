"""DSPy."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node


def _name_tools_and_modules(nodes: list[Node]) -> None:
    """A tool has no name but its span's. The agent is the application's module around one of DSPy's tool loops."""
    by_id = {node.span.span_id: node for node in nodes}
    for node in nodes:
        name, _, method = node.span.name.rpartition(".")
        if node.role == "tool" and method in _CALLS:
            node.derived["tool.name"] = node.span.text("tool.name") or name
        elif name in _LOOPS and (module := by_id.get(node.parent_id)) and module.role == "other":
            own, _, method = module.span.name.rpartition(".")
            if method in _FORWARDS and own not in _LOOPS:
                module.role, module.agent = "agent", own


_CALLS: Final = ("__call__", "acall")
_FORWARDS: Final = ("forward", "aforward")
_LOOPS: Final = ("ReAct", "ReActV2", "CodeAct")

FRAMEWORK: Final = Framework(
    ("openinference.instrumentation.dspy",), plumbing=("submit", "finish"), correct=_name_tools_and_modules
)
