"""OpenLLMetry, by Traceloop."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import GENAI_ROLES, over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import SCOPE, Kinds, Vocabulary, roles_of

OPENLLMETRY: Final = over_genai(
    Vocabulary(
        "OpenLLMetry",
        agent_name=("gen_ai.agent.name", "traceloop.entity.name"),
        owner=("traceloop.association.properties.lc_agent_name",),
        conversation=("traceloop.association.properties.thread_id", "traceloop.association.properties.session_id"),
        input=("traceloop.entity.input",),
        output=("traceloop.entity.output",),
        tool_name=("gen_ai.tool.name", "traceloop.entity.name"),
        call_id=("gen_ai.tool.call.id", "traceloop.association.properties.lc_tool_call_id"),
        arguments=("gen_ai.tool.call.arguments", "traceloop.entity.input"),
        result=("gen_ai.tool.call.result", "traceloop.entity.output"),
        search=("traceloop.entity.input",),
        documents=("traceloop.entity.output", "gen_ai.task.output"),
    )
)

KINDS: Final = Kinds(
    "traceloop.span.kind",
    roles_of(agent="agent", tool="tool handoff", guardrail="guardrail"),
    OPENLLMETRY,
    otherwise="other",
    defers=True,
)
MCP_SCOPE: Final = "opentelemetry.instrumentation.mcp"
OF_MCP: Final = KINDS._replace(
    vocabulary=OPENLLMETRY._replace(
        arguments=("traceloop.entity.input#arguments", *OPENLLMETRY.arguments),
        result=("traceloop.entity.output#result", *OPENLLMETRY.result),
    ),
    when=((SCOPE, f"{MCP_SCOPE}*"),),
)
OPERATIONS: Final = Kinds("gen_ai.operation.name", GENAI_ROLES, OPENLLMETRY, (("traceloop.workflow.name", "*"),))
REQUEST_TYPES: Final = Kinds(
    "llm.request.type", roles_of(model="chat completion", other="embedding rerank"), OPENLLMETRY
)
