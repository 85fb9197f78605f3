"""smolagents."""

from typing import Final

from otel_trajeval.dialects.frameworks.framework import Framework

FRAMEWORK: Final = Framework(("smolagents",), plumbing=("final_answer",), traces_models=True)
