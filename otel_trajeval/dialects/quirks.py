"""Applies the quirks of the frameworks that made a trace's spans."""

from typing import Any, Final

from otel_trajeval.dialects.frameworks import FRAMEWORKS
from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.values import as_name, name_key
from otel_trajeval.dialects.vocabularies.own import OWN
from otel_trajeval.model.memo import Memo
from otel_trajeval.otlp import Span

_BY_DIALECT: Final = {framework.dialect: framework for framework in FRAMEWORKS if framework.dialect}


def _matching(scope: str) -> list[Framework]:
    return [framework for framework in FRAMEWORKS if any(part in scope[:200] for part in framework.scopes)]


_BY_SCOPE: Final = Memo(_matching)


def frameworks_of(scope: str) -> list[Framework]:
    return _BY_SCOPE.of(scope)


def _scopes_and_dialects(nodes: list[Node]) -> tuple[set[str], set[str]]:
    scopes: set[str] = set()
    dialects: set[str] = set()
    scope: str | None = None
    dialect: str | None = None
    for node in nodes:  # neighbours mostly agree
        if node.span.scope is not scope:
            scope = node.span.scope
            scopes.add(scope)
        if node.keys.dialect is not dialect:
            dialect = node.keys.dialect
            if dialect in _BY_DIALECT:
                dialects.add(dialect)
    return scopes, dialects


def correct_nodes(nodes: list[Node]) -> None:
    nodes = [node for node in nodes if node.keys.dialect != OWN]
    scopes, dialects = _scopes_and_dialects(nodes)
    for scope in scopes:
        for framework in frameworks_of(scope):
            if framework.correct:
                framework.correct([node for node in nodes if node.span.scope == scope])
    for dialect in dialects:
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
    scopes, dialects = _scopes_and_dialects(nodes)
    return [each for scope in scopes for each in frameworks_of(scope)] + [_BY_DIALECT[name] for name in dialects]


def is_plumbing(frameworks: list[Framework], tool: str | None) -> bool:
    """A name is reserved only in its own framework."""
    for framework in frameworks:
        for name in framework.plumbing:
            if tool is not None and (tool.startswith(name[:-1]) if name.endswith("*") else tool == name):
                return True
    return False


def pauses_inside_tool_span(span: Span) -> bool:
    return any(framework.pauses_inside_tool_span for framework in frameworks_of(span.scope))


def hides_content_as_empty(span: Span) -> bool:
    """LangSmith and older ADK write `{}` for whatever they may not record."""
    return span.has("langsmith.span.kind") or span.has("gcp.vertex.agent.tool_call_args")
