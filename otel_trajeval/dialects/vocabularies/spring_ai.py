"""Spring AI's Micrometer observations. All but its model spans have the GenAI operation `framework`."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, Vocabulary, roles_of

SPRING_AI: Final = over_genai(
    Vocabulary(
        "Spring AI",
        conversation=("spring.ai.chat.client.conversation.id",),
        running_totals=True,
        tool_name=("spring.ai.tool.definition.name",),
        call_id=("spring.ai.tool.call.id",),
        arguments=("spring.ai.tool.call.arguments",),
        result=("spring.ai.tool.call.result",),
        schema=("spring.ai.tool.definition.schema",),
        source=("db.collection.name", "db.system"),
        search=("db.vector.query.content",),
        documents=("db.vector.query.response.documents",),
    )
)

KINDS: Final = (
    Kinds("spring.ai.kind", roles_of(retrieval="vector_store"), SPRING_AI, (("db.operation.name", "query"),)),
    Kinds("spring.ai.kind", roles_of(tool="tool_call", other="advisor chat_client vector_store"), SPRING_AI),
    Kinds("spring.ai.model.request.tool.names", {}, SPRING_AI, otherwise="model"),
)
