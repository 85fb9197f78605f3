"""Genkit, in JavaScript and Go. A flow is the agent."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, Vocabulary, roles_of

GENKIT: Final = over_genai(
    Vocabulary(
        "Genkit",
        agent_name=("genkit:name",),
        conversation=("genkit:sessionId",),
        model=("genkit:name",),
        finish_reason=("genkit:output#finishReason",),
        usage=("genkit:output#usage",),
        input=("genkit:input#",),
        output=("genkit:output#",),
        definitions=("genkit:input#tools",),
        tool_name=("genkit:name",),
        arguments=("genkit:input#",),
        result=("genkit:output",),
        failed=(("genkit:state", "error"),),
        waiting=(("genkit:metadata:interrupt", "*"),),
        source=("genkit:name",),
        search=("genkit:input",),
        documents=("genkit:output#documents",),
    )
)

KINDS: Final = (
    Kinds(
        "genkit:metadata:subtype",
        roles_of(
            agent="flow agent",
            model="model background-model",
            tool="tool tool.v2",
            retrieval="retriever resource",
            guardrail="evaluator",
        ),
        GENKIT,
        otherwise="other",
    ),
    Kinds("genkit:type", roles_of(agent="flow", guardrail="evaluator"), GENKIT, otherwise="other"),
)
