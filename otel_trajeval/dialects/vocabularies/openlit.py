"""OpenLIT. It follows the GenAI conventions, and its older releases had keys of their own."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import GENAI_ROLES, over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import SCOPE, Kinds, Vocabulary, roles_of

OPENLIT: Final = over_genai(
    Vocabulary(
        "OpenLIT",
        input=("gen_ai.input.messages", "gen_ai.workflow.input", "gen_ai.content.prompt"),
        output=("gen_ai.output.messages", "gen_ai.workflow.output", "gen_ai.content.completion"),
        arguments=("gen_ai.tool.call.arguments", "gen_ai.tool.args"),
        error_message=("gen_ai.framework.error.message",),
        source=("db.collection.name",),
    )
)

_OWN_SPANS: Final = ((SCOPE, "openlit.*"),)
KINDS: Final = (
    Kinds(
        "gen_ai.operation.name",
        GENAI_ROLES | roles_of(other="audio execute_task framework image vectordb workflow"),
        OPENLIT,
        _OWN_SPANS,
    ),
    Kinds("gen_ai.workflow.name", {}, OPENLIT, _OWN_SPANS, otherwise="other"),  # one that failed has no operation
)
