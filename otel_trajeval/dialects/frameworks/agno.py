"""Agno."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework

FRAMEWORK: Final = Framework(
    ("agno",), handoff_tools={"delegate_task_to_member": "member_id", "transfer_task_to_member": "member_id"}
)
