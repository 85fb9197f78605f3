"""Google's Agent Development Kit."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework

_ERROR: Final = r"""(?:\{\s*["']error["']:\s*["'])?%s(?:["']\s*\})?"""

FRAMEWORK: Final = Framework(
    ("gcp.vertex.agent", "google_adk"),
    handoff_tools={"transfer_to_agent": "agent_name"},
    plumbing=("set_model_response", "(merged tools)", "adk_request_confirmation"),
    denial=_ERROR % r"This tool call is rejected\.",
    pending=_ERROR % r"This tool call requires confirmation, please approve or reject\.",
    traces_models=True,
)
