"""Google's Agent Development Kit."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework

FRAMEWORK: Final = Framework(("gcp.vertex.agent", "google_adk"), handoff_tools={"transfer_to_agent": "agent_name"})
