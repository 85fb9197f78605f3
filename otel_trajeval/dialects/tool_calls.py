"""Tool spans to tool calls. One call is often recorded by several spans."""

import re
from fnmatch import fnmatchcase
from typing import Final

from otel_trajeval.dialects import quirks
from otel_trajeval.dialects.calls import ToolCall, overlap
from otel_trajeval.dialects.evidence import EvidenceNames
from otel_trajeval.dialects.failures import brief, error_of, error_type_of, exception_of, is_interrupted
from otel_trajeval.dialects.frameworks.framework import BARE_NAME, IS_PLUMBING
from otel_trajeval.dialects.payloads import read_arguments, read_result, recorded_payloads
from otel_trajeval.dialects.refusals import read_refusal
from otel_trajeval.dialects.tree import Node, by_start
from otel_trajeval.dialects.values import as_name, same_tool
from otel_trajeval.dialects.vocabularies.openllmetry import MCP_SCOPE
from otel_trajeval.dialects.vocabularies.vocabulary import SPAN_NAME
from otel_trajeval.model import Trajectory

_AROUND_NAME: Final = re.compile(r"^(?:execute_tool|(?:MCP \w+ )?tools/call|ai\.toolCall)\b\s*|\.tool$")
_MCP_PREFIX: Final = re.compile(r"^mcp_.+?__")
_MAX_CONCURRENT: Final = 64  # how far back a twin is sought


def read_tool_calls(nodes: list[Node]) -> dict[Node, ToolCall]:
    """The calls, each under the outermost span that recorded it."""
    calls: dict[Node, ToolCall] = {}
    merged_into: dict[Node, ToolCall] = {}
    own_errors: dict[ToolCall, str | None] = {}
    for node in nodes:
        if node.role != "tool":
            continue
        call = _read_call(node)
        outer = node.above and (calls.get(node.above) or merged_into.get(node.above))
        if outer and _is_same_call(outer, call):
            if is_mcp(node) and node.above is not None and not is_mcp(node.above):
                # Each request is an attempt, and the last says how the call ended.
                outer.error = own_errors.setdefault(outer, outer.error)
            _merge(outer, call)
            merged_into[node] = outer
        else:
            calls[node] = call
    if len({node.span.scope for node in calls}) > 1:
        _merge_twins(calls)
    return calls


def is_mcp(node: Node) -> bool:
    return node.span.has("mcp.method.name") or node.span.scope.startswith(MCP_SCOPE)


def is_only_served(nodes: list[Node]) -> bool:
    """Whether a trace holds nothing but a tool server's side of calls, whose caller is in another or in none."""
    tops = [node for node in nodes if node.above is None]
    return all(node.role == "tool" for node in nodes) and all(node.span.is_server and is_mcp(node) for node in tops)


def use_listed_names(run: Trajectory, calls: list[ToolCall], names: EvidenceNames) -> None:
    """A policy may list a tool by its server's name for it. One that speaks of the prefixed name has its way."""
    renamed: dict[str | None, str] = {}
    for call in calls if names.tools else ():
        name = call.name
        if name is None or name in names.tools or name in renamed or call.is_handoff:
            continue
        bare = next((bare for bare in _bare_names(call, name) if bare in names.tools), None)
        if bare and not any(fnmatchcase(name, glob) and not fnmatchcase(bare, glob) for glob in names.tool_globs):
            renamed[name] = bare
    for step in (*run.steps, *run.history) if renamed else ():
        if step.kind in ("tool_call", "approval"):
            step.name = renamed.get(step.name, step.name)


def _bare_names(call: ToolCall, name: str) -> list[str | None]:
    """Only what the spans show: `admin_refund` is no `refund` by its spelling alone."""
    nodes = (call.node, *call.twins) if call.node else ()
    return [
        *[_name_of(node) if is_mcp(node) else node.derived.get(BARE_NAME) for node in nodes],
        _MCP_PREFIX.sub("", name),
    ]


def _name_of(node: Node) -> str | None:
    title = node.derived.get(SPAN_NAME, node.span.name)
    return as_name(node.first_text(node.keys.tool_name) or _AROUND_NAME.sub("", title))


def _read_call(node: Node) -> ToolCall:
    span, keys, name = node.span, node.keys, _name_of(node)
    arguments, result = recorded_payloads(node)
    if result in ("{}", None) and arguments == "{}" and quirks.hides_content_as_empty(span):
        arguments = result = None
    args, args_are_named = read_arguments(arguments, node)
    output, reports_failure = read_result(result)
    error = error_of(span, output)
    if error is None and reports_failure:
        error = brief(output or "") or "error"
    call = ToolCall(node, (node.start, node.index, 0), span.start, span.end, name, args, node.first_text(keys.call_id))
    call.output, call.error, call.args_are_named = output, error, args_are_named

    own_frameworks = quirks.frameworks_of(span.scope)
    if quirks.is_plumbing(own_frameworks, name) or node.derived.get(IS_PLUMBING):
        call.state = "plumbing"
    elif node.meets(keys.denied):
        call.state = "denied"
    elif is_interrupted(span) or node.meets(keys.waiting):
        call.state, call.error = "waiting", None
    elif output is None and error is None and not span.status:
        call.error = _uncaught_exception(node)
    else:
        read_refusal(call, own_frameworks)
    if call.error:
        call.error_type = error_type_of(span)

    call.is_handoff, call.target = quirks.reserved_handoff(span, name, args)
    if target := node.first_text(keys.handoff_target):
        call.is_handoff, call.target = True, target
    return call


def _uncaught_exception(node: Node) -> str | None:
    """Hand-written instrumentation often records the exception and forgets the status."""
    exception = exception_of(node.span)
    return None if exception is None or exception.startswith("ParentCommand") else brief(exception)


def _is_same_call(outer: ToolCall, inner: ToolCall) -> bool:
    assert outer.node and inner.node
    if inner.name is None or outer.name is None:
        return outer.call_id == inner.call_id or is_mcp(inner.node)
    if outer.node.span.scope == inner.node.span.scope:
        return outer.name == inner.name and (outer.args is None or inner.args is None or outer.args == inner.args)
    return same_tool(outer.name, inner.name)


def _merge(call: ToolCall, other: ToolCall) -> None:
    call.twins += (other.node, *other.twins) if other.node else ()
    call.name = call.name or other.name
    call.call_id = call.call_id or other.call_id
    call.error_type = call.error_type or other.error_type
    if other.args is not None and (call.args is None or (other.args_are_named and not call.args_are_named)):
        call.args, call.args_are_named = other.args, other.args_are_named
    if call.output is None:
        # With a result of its own, the outer span is the one to say how an inner retry ended.
        call.output, call.error = other.output, call.error or other.error
    elif call.error is None and other.error and (call.output == other.output or (other.node and is_mcp(other.node))):
        # A framework may hand an MCP error to its model as any other result.
        call.error = other.error if call.output == other.output else brief(f"{other.error}: {call.output}")


def _merge_twins(calls: dict[Node, ToolCall]) -> None:
    """Two instrumentations of one call overlap in time. Each span pairs with at most one from each other scope."""
    kept: list[tuple[Node, set[str]]] = []
    for node in sorted(calls, key=by_start):
        call = calls[node]
        for earlier, scopes in reversed(kept[-_MAX_CONCURRENT:]):
            twin = calls[earlier]
            if node.span.scope not in scopes and overlap(earlier.span, node.span) and _are_twins(twin, call):
                _merge(twin, calls.pop(node))
                scopes.add(node.span.scope)
                break
        else:
            kept.append((node, {node.span.scope}))


def _are_twins(first: ToolCall, second: ToolCall) -> bool:
    if not same_tool(first.name, second.name):
        return False
    if first.args is None or second.args is None:
        return not (first.call_id and second.call_id) or first.call_id == second.call_id
    return first.args == second.args
