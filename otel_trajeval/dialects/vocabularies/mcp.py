"""The conventions for the Model Context Protocol."""

from typing import Final

from otel_trajeval.dialects.vocabularies.genai import GENAI
from otel_trajeval.dialects.vocabularies.vocabulary import Kinds, roles_of

KINDS: Final = Kinds("mcp.method.name", roles_of(tool="tools/call", retrieval="resources/read"), GENAI)
