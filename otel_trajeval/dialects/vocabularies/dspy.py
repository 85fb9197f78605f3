"""DSPy, by OpenInference. A model's request and reply are Python reprs."""

from typing import Final

from otel_trajeval.dialects.vocabularies import openinference
from otel_trajeval.dialects.vocabularies.vocabulary import SCOPE

DSPY: Final = openinference.OPENINFERENCE._replace(
    finish_reason=("output.value#finish_reason",),
    usage=("output.value#usage",),
    input=("input.value#prompt.messages", "input.value"),
    output=("output.value#",),
    definitions=("input.value#prompt.tools",),
)

KINDS: Final = openinference.KINDS._replace(vocabulary=DSPY, when=((SCOPE, "openinference.instrumentation.dspy"),))
