"""Semantic Kernel."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import BARE_NAME, Framework
from otel_trajeval.dialects.tree import Node

_ARGUMENTS: Final = "gen_ai.tool.call.arguments"


def _bare_calls(nodes: list[Node]) -> None:
    """A function is `<plugin>-<name>`, and an agent that runs as a function passes its own option on to each."""
    for node in nodes:
        if node.role == "tool":
            node.derived[BARE_NAME] = (node.first_text(node.keys.tool_name) or "").partition("-")[2]
            args = node.first((f"{_ARGUMENTS}#",))
            if type(args) is dict:
                node.derived[_ARGUMENTS] = {key: value for key, value in args.items() if key != "instructions_override"}


FRAMEWORK: Final = Framework(("semantic_kernel",), correct=_bare_calls)
