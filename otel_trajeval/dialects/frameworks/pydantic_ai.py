"""Pydantic AI."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework

FRAMEWORK: Final = Framework(
    ("pydantic-ai",),
    plumbing=("final_result*",),
    denial=r"The tool call was denied\.",
    answer_tools="model_request_parameters#output_tools",
    traces_models=True,
)
