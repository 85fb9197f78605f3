"""CrewAI."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework

FRAMEWORK: Final = Framework(
    ("crewai",), handoff_tools={"delegate_work_to_coworker": "coworker", "ask_question_to_coworker": "coworker"}
)
