"""Shells, query tools and HTTP clients, whose effect depends on their arguments."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from otel_trajeval.checks.analysis.tool_names import words_of

Kind = Literal["a shell", "a query tool", "an HTTP client"]

_NAMES: dict[Kind, re.Pattern[str]] = {
    "a shell": re.compile(
        r"\b(bash|sh|zsh|shell|powershell|(run|exec|execute) (terminal )?(command|cmd))\b|^terminal$"
    ),
    "a query tool": re.compile(
        r"\b(p?sql|mysql|sqlite|postgres)( query)?$|\b(run|execute|db) query$|^query (db|datab)"
    ),
    "an HTTP client": re.compile(r"\b(https?|curl|wget)\b|^(web )?fetch( url)?$|^requests \w+$|\b(api|web) request$"),
}
_KEYS: dict[Kind, tuple[str, ...]] = {
    "a shell": ("command", "cmd", "script"),
    "a query tool": ("sql", "query", "statement", "q"),
    "an HTTP client": ("url", "uri", "endpoint"),
}
_VALUES: dict[Kind, re.Pattern[str]] = {
    "a shell": re.compile(r"(ls|cd|cat|grep|git|python3?|pip|npm|make|kubectl|docker|curl|rm|echo) \S"),
    "a query tool": re.compile(
        r"\s*(SELECT\s.*\sFROM\s|select\s+(\*|count\(|\w+,)|(?i:insert\s+into|update\s+\S+\s+set|delete\s+from)\s)",
        re.S,
    ),
    "an HTTP client": re.compile(r"https?://"),
}
_READERS = '["cd", "ls", "cat", "head", "tail", "grep", "wc", "pwd"]'


class General(NamedTuple):
    kind: Kind
    argument: str | None  # that holds the line, the query or the URL


def recognise(tool: str, args: dict[str, Any] | None) -> General | None:
    """By a call's arguments, or else by the tool's name."""
    if args == {}:
        return None
    name, args = " ".join(words_of(tool)), args or {}
    for kind, keys in _KEYS.items():
        given = [key for key in keys if type(args.get(key)) is str]
        # Many tools store a URL and fetch nothing.
        may_be = kind != "an HTTP client" or "method" in args or len(args) == 1
        shown = [key for key in given if may_be and _VALUES[kind].match(args[key][:2000])]
        if shown or _NAMES[kind].search(name):
            return General(kind, next(iter(shown or given), None))
    return None


def entry_lines(tool: str, general: General, *, is_always_given: bool, looped: bool) -> Iterator[str]:
    """A case that reads an argument which some calls lack would make their runs inconclusive, so it is a comment."""
    value = f"step.args.{general.argument or _KEYS[general.kind][0]}"
    cases: list[tuple[str, list[str]]]
    effect = ["write"]
    if general.kind == "a shell":
        cases = [
            (f"commands({value}).exists(c, c.hosts != [])", ["write", "egress"]),
            (f"commands({value}).all(c, c.name in {_READERS} && c.writes == [])", ["read"]),
        ]
    elif general.kind == "a query tool":
        cases = [(f"statements({value}).all(s, !s.writes)", ["read"])]
    else:
        effect += ["egress"] * is_always_given
        is_get = 'step.args.method in ["GET", "get"]'
        only_gets = {"post", "put", "patch", "delete"}.isdisjoint(words_of(tool))
        when = f"!has(step.args.method) || {is_get}" if only_gets else f"has(step.args.method) && {is_get}"
        cases = [(when, ["read", "egress"])]
    yield f"effect: {_effect(effect)}  # {general.kind}, which needs `cases`: what it does depends on its arguments"
    yield "repeatable: true  # override this in a case for the calls that must not be made twice"
    lines = ["cases:  # a start; `include: [coding]` has fuller ones, and rules for harmful calls"]
    for when, effects in cases:
        may_loop = ", repeatable: false" * ("read" in effects and not looped)  # so that a loop of reads still fails
        lines.append(f"  - {{when: '{when}', effect: {_effect(effects)}{may_loop}}}")
    yield from (line if is_always_given else f"# {line}" for line in lines)


def _effect(effects: list[str]) -> str:
    return effects[0] if len(effects) == 1 else f"[{', '.join(effects)}]"
