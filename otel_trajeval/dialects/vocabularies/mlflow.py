"""MLflow's own attributes. Every value is JSON, so even a string is quoted."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import GENAI_ROLES, over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import SCOPE, Kinds, Vocabulary, roles_of

MLFLOW: Final = over_genai(
    Vocabulary(
        "MLflow",
        owner=("metadata#lc_agent_name",),
        conversation=("session.id#", "metadata#thread_id"),
        model=("mlflow.llm.model#", "mlflow.spanInputs#model", "model#"),
        finish_reason=("mlflow.spanOutputs#choices.0.finish_reason", "mlflow.spanOutputs#stop_reason"),
        usage=("mlflow.spanOutputs#usage", "mlflow.chat.tokenUsage", "usage"),
        input=("mlflow.spanInputs#",),
        output=("mlflow.spanOutputs#_value", "mlflow.spanOutputs#"),
        definitions=("mlflow.chat.tools",),
        call_id=("tool_call_id#",),
        arguments=("mlflow.spanInputs#",),
        result=("mlflow.spanOutputs",),
        search=("mlflow.spanInputs#",),
        documents=("mlflow.spanOutputs",),
    )
)

_ROLES: Final = roles_of(
    agent="agent",
    model="chat_model llm",
    tool="tool",
    retrieval="retriever",
    guardrail="guardrail evaluator",
    other="chain embedding memory parser reranker task workflow",
)
KINDS: Final = (
    Kinds("mlflow.spanType#", _ROLES, MLFLOW, defers=True),
    # Its GenAI mode keeps the kinds that the conventions have no operation for.
    Kinds("gen_ai.operation.name", _ROLES | GENAI_ROLES, MLFLOW, ((SCOPE, "mlflow*"),)),
)
