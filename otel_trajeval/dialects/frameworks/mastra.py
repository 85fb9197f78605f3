"""Mastra."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import BARE_NAME, Framework
from otel_trajeval.dialects.tree import Node


def _find_messages(nodes: list[Node]) -> None:
    """A model span lacks its calls, which are on the step around it, and its input, which is on the generation.

    A step has an input too, but with placeholders for calls and results.
    """
    by_id = {node.span.span_id: node for node in nodes}
    for node in nodes:
        step = by_id.get(node.parent_id)
        if node.role != "model" or step is None:
            continue
        reply = step.first(("mastra.model_step.output#",))
        if type(reply) is dict:
            calls = reply.get("toolCalls")
            node.derived["mastra.reply"] = {"role": "assistant", "content": reply.get("text"), "toolCalls": calls}
        generation = by_id.get(step.parent_id)
        is_first = step.span.text("mastra.model_step.step_index") == "0"
        if generation and is_first and not node.span.has("gen_ai.input.messages"):
            node.derived["gen_ai.input.messages"] = generation.span.value("mastra.model_generation.input")


def _correct(nodes: list[Node]) -> None:
    _find_messages(nodes)
    for node in nodes:
        if node.role == "tool" and (server := node.span.text("mastra.mcp_tool_call.server_name")):
            node.derived[BARE_NAME] = (node.first_text(node.keys.tool_name) or "").removeprefix(f"{server}_")


FRAMEWORK: Final = Framework((), dialect="Mastra", correct=_correct)
