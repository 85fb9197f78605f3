"""Pydantic AI."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework

FRAMEWORK: Final = Framework(
    ("pydantic-ai",), plumbing=("final_result*",), denial=r"The tool call was denied\.", traces_models=True
)
