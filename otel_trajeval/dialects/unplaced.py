"""Spans that no vocabulary places. Most are plumbing, but one that looks like an agent's work may hide a call."""

import re
from typing import Any, Final, NamedTuple

from otel_trajeval.dialects.values import name_key, words
from otel_trajeval.dialects.vocabularies.vocabulary import SPAN_NAME, Role
from otel_trajeval.model.memo import Memo
from otel_trajeval.otlp import Span


class Guess(NamedTuple):
    """What a span looks like. It is never read as that: it only shows that the run may have more steps."""

    role: Role
    key: str  # what says so
    value: str  # a glob for that key's value
    name: str | None  # the tool's, if it gives one


def _by_spelling(spellings: dict[str, str]) -> dict[str, str]:
    return {spelling: meaning for meaning, listed in spellings.items() for spelling in listed.split()}


# What the last one or two words of a key say that it holds.
_FIELDS: Final = _by_spelling(
    {
        "kind": "type kind op operation operationname category",
        "tool": "tool toolname toolcallname toolusename functionname functioncallname",
        "name": "name",
        "model": "model modelname modelid llm",
        "input_tokens": "inputtokens prompttokens tokensin tokensinput tokensprompt",
        "output_tokens": "outputtokens completiontokens tokensout tokensoutput tokenscompletion",
        "usage": "usage",
        "input": "in input inputs prompt messages args arguments params parameters",
        "output": "out output outputs completion result response reply",
    }
)
_KINDS: Final[dict[str, Role]] = {
    **dict.fromkeys(("tool", "toolcall", "tooluse", "toolrun", "toolexecution", "toolinvocation"), "tool"),
    **dict.fromkeys(("executetool", "calltool", "runtool", "invoketool"), "tool"),
    **dict.fromkeys(("llm", "llmcall", "llmrequest", "llmchat", "chatmodel", "chatcompletion", "modelcall"), "model"),
    **dict.fromkeys(("agent", "agentrun", "invokeagent", "runagent"), "agent"),
}
# Too common in other software to doubt a run for, but worth a proposal.
_LOOSE_KINDS: Final[dict[str, Role]] = {
    **dict.fromkeys(("action", "function", "functioncall", "skill", "plugin"), "tool"),
    **dict.fromkeys(("model", "generation", "completion", "chat", "inference"), "model"),
    **dict.fromkeys(("bot", "assistant", "copilot"), "agent"),
}
_PROPOSED: Final = {
    "agent": {"name": "name", "input": "input", "output": "output"},
    "tool": {"name": "tool name", "args": "input", "result": "output"},
    "model": {"name": "model", **{key: key for key in ("input", "output", "input_tokens", "output_tokens", "usage")}},
}
_TITLE: Final = re.compile(
    r"(?i:(?:execute|call|run|invoke)[_. ]?tool|tool[_. ]?(?:call|use)|tool(?=:))[.:/ ]+(?P<name>[\w-]+)$"
)
# The conventions for ordinary services and for machines, and this product's own evidence.
_ORDINARY: Final = (
    *("http.", "url.", "db.", "rpc.", "net.", "network.", "messaging.", "server.", "client.", "code.", "thread."),
    *("device.", "host.", "os.", "process.", "user_agent.", "exception.", "error.", "cicd.", "trajeval."),
)


def _field(key: str) -> str:
    parts = words(key[:200])
    if key.startswith(_ORDINARY):
        return ""
    return next((found for size in (3, 2, 1) if (found := _FIELDS.get("".join(parts[-size:])))), "")


_FIELD: Final = Memo(_field)


def fields_of(span: Span) -> dict[str, list[str]]:
    """Its keys, by what each seems to hold."""
    fields: dict[str, list[str]] = {}
    for key in span.names():
        if field := _FIELD.of(key):
            fields.setdefault(field, []).append(key)
    return fields


def guess(span: Span, kinds: dict[str, Role] = _KINDS) -> Guess | None:
    fields = fields_of(span)
    tool = span.first_text(tuple(fields.get("tool", ()))) if fields else None
    for key in fields.get("kind", ()):
        kind = span.text(key) or ""
        if role := kinds.get(name_key(kind) or ""):
            return Guess(role, key, kind, tool or span.first_text(tuple(fields.get("name", ()))))
    if title := _TITLE.match(span.name[:200]):
        return Guess("tool", SPAN_NAME, span.name[: title.start("name")] + "*", tool or title["name"])
    has_content = "input" in fields or "output" in fields
    # Build systems and scanners have tools too, but record no call's arguments.
    if tool and has_content:
        return Guess("tool", fields["tool"][0], "*", tool)
    if "model" in fields and ("input_tokens" in fields or "output_tokens" in fields):
        return Guess("model", fields["model"][0], "*", None)
    return None


def proposal(span: Span) -> dict[str, Any] | None:
    """An entry for the policy's `spans` section that would read it. It holds keys and a kind, never content."""
    looks = guess(span, _KINDS | _LOOSE_KINDS)
    if looks is None:
        return None
    fields = fields_of(span)
    entry: dict[str, Any] = {"when": {looks.key: looks.value}, "kind": looks.role}
    for key, wanted in _PROPOSED[looks.role].items():
        if found := [name for field in wanted.split() for name in fields.get(field, ())]:
            entry[key] = found[0]
    return entry
