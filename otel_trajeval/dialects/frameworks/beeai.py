"""BeeAI, by OpenInference."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node


def _drop_events_and_envelopes(nodes: list[Node]) -> None:
    for node in nodes:
        # An event, such as a streamed token or a tool's error, gets a span of the same kind as its parent's.
        if node.span.has("metadata.path") and not node.span.has("metadata.class_name"):
            node.role, node.agent = "other", None
        elif node.role == "tool" and (arguments := node.first(("input.value#input",))) is not None:
            node.derived["input.value"] = arguments


FRAMEWORK: Final = Framework(
    ("openinference.instrumentation.beeai",), plumbing=("final_answer",), correct=_drop_events_and_envelopes
)
