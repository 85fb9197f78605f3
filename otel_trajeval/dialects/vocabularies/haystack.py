"""Haystack's own tracer, and what OpenInference leaves in Python reprs."""

from typing import Final

from otel_trajeval.dialects.vocabularies import openinference
from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import SCOPE, SPAN_NAME, Kinds, Role, Vocabulary, roles_of

_REPLY: Final = ("haystack.agent.step.llm.output#replies", "haystack.component.output#replies")

HAYSTACK: Final = over_genai(
    Vocabulary(
        "Haystack",
        agent_name=("haystack.component.name",),
        model=tuple(f"{replies}.0.meta.model" for replies in _REPLY),
        finish_reason=tuple(f"{replies}.0.meta.finish_reason" for replies in _REPLY),
        usage=(*(f"{replies}.0.meta.usage" for replies in _REPLY), "haystack.component.output#meta.0.usage"),
        input=("haystack.agent.step.llm.input#", "haystack.agent.input#", "haystack.component.input#"),
        output=(*_REPLY, "haystack.agent.output#"),
        definitions=("haystack.agent.step.llm.input#tools", "haystack.component.input#tools"),
        tool_name=("haystack.tool.name",),
        arguments=("haystack.agent.step.tool.input",),
        result=("haystack.agent.step.tool.output",),
        failed=(("haystack.tool.error", "true"),),
        error_message=("haystack.agent.step.tool.output#error",),
        source=("haystack.component.name",),
        search=("haystack.component.input#query",),
        documents=("haystack.component.output#documents",),
    )
)

KINDS: Final = (
    Kinds(
        SPAN_NAME,
        roles_of(
            agent="haystack.agent.run",
            model="haystack.agent.step.llm",
            tool="haystack.agent.step.tool",
            other="haystack.pipeline.run haystack.async_pipeline.run haystack.agent.step",
        ),
        HAYSTACK,
    ),
    *(
        Kinds("haystack.component.type", {}, HAYSTACK, (("haystack.component.type", glob),), otherwise=role)
        for glob, role in dict[str, Role](
            {"*ChatGenerator": "model", "*Retriever": "retrieval", "*Evaluator": "guardrail", "*": "other"}
        ).items()
    ),
)
BY_OPENINFERENCE: Final = openinference.KINDS._replace(
    vocabulary=openinference.OPENINFERENCE._replace(
        input=("input.value#messages", "input.value"),
        output=("output.value#replies", "output.value#messages", "output.value"),
        definitions=("input.value#tools",),
    ),
    when=((SCOPE, "openinference.instrumentation.haystack"),),
)
