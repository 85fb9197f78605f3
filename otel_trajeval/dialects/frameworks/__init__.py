"""Frameworks' quirks, one framework per file, keyed on the instrumentation scope. To add one, list it here."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Final

from otel_trajeval.dialects.frameworks import (
    agno,
    autogen,
    claude_code,
    crewai,
    dspy,
    genkit,
    google_adk,
    haystack,
    langchain,
    litellm,
    llama_index,
    logfire,
    mastra,
    mlflow,
    openai_agents,
    openlit,
    pydantic_ai,
    semantic_kernel,
    smolagents,
    strands,
)
from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import as_name, name_key
from otel_trajeval.dialects.vocabularies.own import OWN
from otel_trajeval.otlp import Span

FRAMEWORKS: Final = (
    agno.FRAMEWORK,
    autogen.FRAMEWORK,
    claude_code.FRAMEWORK,
    crewai.FRAMEWORK,
    dspy.FRAMEWORK,
    genkit.FRAMEWORK,
    google_adk.FRAMEWORK,
    haystack.FRAMEWORK,
    haystack.BY_OPENINFERENCE,
    langchain.FRAMEWORK,
    langchain.BY_LANGFUSE,
    langchain.BY_OPENINFERENCE,
    litellm.FRAMEWORK,
    llama_index.FRAMEWORK,
    llama_index.BY_OPENINFERENCE,
    logfire.FRAMEWORK,
    mastra.FRAMEWORK,
    mlflow.FRAMEWORK,
    openai_agents.FRAMEWORK,
    openai_agents.BY_OPENINFERENCE,
    openlit.FRAMEWORK,
    pydantic_ai.FRAMEWORK,
    semantic_kernel.FRAMEWORK,
    smolagents.FRAMEWORK,
    strands.FRAMEWORK,
)
_BY_DIALECT: Final = {framework.dialect: framework for framework in FRAMEWORKS if framework.dialect}


def frameworks_of(scope: str) -> list[Framework]:
    return _matching(scope[:200])


@lru_cache(256)
def _matching(scope: str) -> list[Framework]:
    return [framework for framework in FRAMEWORKS if any(part in scope for part in framework.scopes)]


def correct_nodes(nodes: list[Node]) -> None:
    nodes = [node for node in nodes if node.keys.dialect != OWN]
    for scope in {node.span.scope for node in nodes}:
        for framework in frameworks_of(scope):
            if framework.correct:
                framework.correct([node for node in nodes if node.span.scope == scope])
    for dialect in {node.keys.dialect for node in nodes} & _BY_DIALECT.keys():
        if correct := _BY_DIALECT[dialect].correct:
            correct([node for node in nodes if node.keys.dialect == dialect])


def reserved_handoff(span: Span, tool: str | None, args: dict[str, Any] | None) -> tuple[bool, str | None]:
    """Whether the framework itself says that this tool span is a handoff, and to whom."""
    for framework in frameworks_of(span.scope):
        if framework.handoff_span and span.name.startswith(framework.handoff_span) and not span.has("tool.name"):
            return True, span.name.partition(f"{framework.handoff_span} to ")[2] or None
        for name, argument in framework.handoff_tools.items():
            if name_key(name) == name_key(tool):
                return True, as_name((args or {}).get(argument))
    return False, None


def frameworks_in(nodes: list[Node]) -> list[Framework]:
    """A model's span is often another library's than that of the framework which made the call."""
    found = [framework for scope in {node.span.scope for node in nodes} for framework in frameworks_of(scope)]
    return found + [_BY_DIALECT[name] for name in {node.keys.dialect for node in nodes} & _BY_DIALECT.keys()]


def is_plumbing(frameworks: Sequence[Framework], tool: str | None) -> bool:
    """A name is reserved only in its own framework."""
    return tool is not None and any(fnmatchcase(tool, name) for each in frameworks for name in each.plumbing)


def pauses_inside_tool_span(span: Span) -> bool:
    return any(framework.pauses_inside_tool_span for framework in frameworks_of(span.scope))


def hides_content_as_empty(span: Span) -> bool:
    """LangSmith and older ADK write `{}` for whatever they may not record."""
    return span.has("langsmith.span.kind") or span.has("gcp.vertex.agent.tool_call_args")
