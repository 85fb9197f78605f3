"""Claude Code and the Claude Agent SDK."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node

_ENDINGS: Final = ("decision", "success", "error")  # on the spans inside a tool's


def _gather(nodes: list[Node]) -> None:
    """A call's arguments are in a log record, its result in an event, and how it ended on the spans inside it."""
    tools = {node.span.span_id: node for node in nodes if node.role == "tool"}
    by_call = {node.span.text("tool_use_id"): node for node in tools.values()}
    for node in nodes:
        span = node.span
        if node.role == "other" and (tool := tools.get(node.parent_id)):
            tool.derived.update({key: span.value(key) for key in _ENDINGS if span.has(key)})
        elif node.role == "tool" and (command := span.text("full_command")):
            node.derived.setdefault("tool_input", {"command": command})
        for event in span.events:
            name = event.name
            if name == "tool.output":
                node.derived["output"] = event.first(("output", "content", "diff"))
            elif name == "assistant_response" and node.role == "agent":
                node.derived["response"] = event.value("response")
            elif (
                name == "tool_result" and event.has("tool_input") and (call_id := event.text("tool_use_id")) in by_call
            ):
                by_call[call_id].derived["tool_input"] = event.value("tool_input")
        if node.role == "agent":
            node.agent = span.text("gen_ai.agent.name")


FRAMEWORK: Final = Framework(
    ("com.anthropic.claude_code",),
    handoff_tools={"Agent": "subagent_type", "Task": "subagent_type"},
    plumbing=("StructuredOutput",),
    correct=_gather,
)
