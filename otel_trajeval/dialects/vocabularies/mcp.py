"""The conventions for the Model Context Protocol."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import over_genai
from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, Vocabulary, roles_of

MCP: Final = over_genai(
    Vocabulary(
        "OpenTelemetry GenAI",
        tool_name=("gen_ai.tool.name", "mcp.tool.name"),
        failed=(("rpc.response.status_code", "-*"), ("rpc.jsonrpc.error_code", "-*")),
    )
)

KINDS: Final = Kinds("mcp.method.name", roles_of(tool="tools/call", retrieval="resources/read"), MCP, otherwise="other")
