"""Strands Agents."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework

FRAMEWORK: Final = Framework(
    ("strands",),
    handoff_tools={"handoff_to_agent": "agent_name"},
    denial="tool cancelled by user",
    traces_models=True,
    totals_span_turns=True,
)
