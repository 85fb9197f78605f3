"""Langfuse's SDKs for Python and JavaScript, and their integrations."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, Vocabulary, roles_of

_INPUT: Final = "langfuse.observation.input"
_OUTPUT: Final = "langfuse.observation.output"
_METADATA: Final = "langfuse.observation.metadata"
_STATUS: Final = "langfuse.observation.status_message"

LANGFUSE: Final = over_genai(
    Vocabulary(
        "Langfuse",
        owner=(f"{_METADATA}.lc_agent_name#",),
        conversation=("session.id", "langfuse.session.id", f"{_METADATA}.thread_id#"),
        model=("langfuse.observation.model.name",),
        usage=("langfuse.observation.usage_details",),
        input=(f"{_INPUT}#",),
        output=(f"{_OUTPUT}#",),
        definitions=(f"{_INPUT}#tools",),
        call_id=(f"{_METADATA}.tool_call_id#",),
        arguments=(_INPUT,),
        result=(_OUTPUT,),
        failed=(("langfuse.observation.level", "ERROR"),),
        error_message=(_STATUS,),
        waiting=((_STATUS, "[([]Interrupt(*"),),
        search=(_INPUT,),
        documents=(_OUTPUT,),
    )
)

KINDS: Final = Kinds(
    "langfuse.observation.type",
    roles_of(
        agent="agent",
        model="generation",
        tool="tool",
        retrieval="retriever",
        guardrail="guardrail evaluator",
        other="chain embedding event",
    ),
    LANGFUSE,
)
