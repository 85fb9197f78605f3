"""Pydantic AI."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework

FRAMEWORK: Final = Framework(("pydantic-ai",), plumbing=("final_result*",))
