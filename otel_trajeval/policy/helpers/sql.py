"""The statements in a piece of SQL, by their words. It is not parsed, so any dialect will do."""

import re
from typing import Any

from otel_trajeval.policy.values import UNREADABLE, AtLeast

_TOKEN = r"""(?P<comment>--[^\n]*|/\*(?!!).*?(?:\*/|\Z))|(?P<text>'(?:%s)*+'|(?P<tag>\$[a-z_]*\$).*?(?:(?P=tag)|\Z))
    |(?P<name>"[^"]*+"|`[^`]*+`)|(?P<word>[\w$]+)|(?P<sign>\S)"""
# Dialects differ on whether a backslash escapes a quote.
_STANDARD, _ESCAPING = (re.compile(_TOKEN % each, re.S | re.X | re.I) for each in (r"[^']|''", r"[^'\\]|''|\\."))
_READS = ("SELECT", "SHOW", "DESCRIBE", "DESC", "EXPLAIN", "VALUES", "TABLE", "USE")
_TRANSACTIONS = ("BEGIN", "START", "COMMIT", "END", "ROLLBACK")
_CHANGES = ("INSERT", "UPDATE", "DELETE", "MERGE")
_BEFORE_A_TABLE = ("FROM", "JOIN", "INTO", "UPDATE", "TABLE", "TRUNCATE", "USING")
_NO_TABLE = ("TABLE", "IF", "NOT", "EXISTS", "ONLY", "LATERAL")
_AFTER_TABLES = ("WHERE", "GROUP", "ORDER", "SET", "VALUES", "SELECT", "LIMIT", "HAVING", "RETURNING", "WINDOW", "ADD")
_MAKES_TEMPORARY = re.compile(r"CREATE (?:OR REPLACE )?(?:LOCAL )?(?:TEMP|TEMPORARY|VOLATILE) TABLE ")
_MARKED_TEMPORARY = re.compile(r"(?:#|\bPG_TEMP \.) (\w+)")
_IN_A_SCHEMA = re.compile(r"\. (\w+)")
_Token = tuple[str, str]  # its kind, and itself in upper case


def statements(text: str) -> list[dict[str, Any]] | AtLeast:
    found = _statements(text, _STANDARD)
    if "\\'" in text and found != (others := _statements(text, _ESCAPING)):
        why = f"the SQL {UNREADABLE}: dialects differ on where a text ends"
        return AtLeast([one for one in found if one in others], float("inf"), why)
    return found


def _statements(text: str, pattern: re.Pattern[str]) -> list[dict[str, Any]]:
    groups: list[list[_Token]] = [[]]
    for found in pattern.finditer(text):
        kind = found.lastgroup or ""
        if found[0] == ";":
            groups.append([])
        elif kind != "comment":
            groups[-1].append((kind, "?" if kind == "text" else found[0].strip('"`').upper()))
    temporary: set[str] = set()
    return [_with_temporary(_statement(tokens), temporary) for tokens in groups if tokens]


def _with_temporary(statement: dict[str, Any], made: set[str]) -> dict[str, Any]:
    """`made` has the temporary tables that the earlier statements left."""
    text, tables = statement["text"], statement["tables"]
    if is_temporary := bool(_MAKES_TEMPORARY.match(text)):
        made.update(tables[:1])
    elif tables:
        marked = {name.lower() for name in _MARKED_TEMPORARY.findall(text)}
        in_a_schema = {name.lower() for name in _IN_A_SCHEMA.findall(text)}
        is_temporary = all(name in marked or (name in made and name not in in_a_schema) for name in tables)
        if statement["verb"] == "DROP":
            made.difference_update(tables)
    return statement | {"temporary": is_temporary}


def _statement(tokens: list[_Token]) -> dict[str, Any]:
    words = [(at, word) for at, (kind, word) in enumerate(tokens) if kind == "word" and not word.isdigit()]
    start, verb = words[0] if words else (0, "")
    names = [word for _, word in words]
    if verb == "WITH" or (verb == "EXPLAIN" and not {"ANALYZE", "ANALYSE"}.isdisjoint(names[:4])):
        # The statement that changes something may lie within. FOR UPDATE only locks.
        changes = (
            (at, word) for at, word in words if word in _CHANGES and tokens[at - 1][1] not in ("FOR", "KEY", ".")
        )
        start, verb = next(changes, (start, "SELECT"))
    return {
        "verb": verb,
        "writes": verb not in (*_READS, *_TRANSACTIONS) or (verb == "SELECT" and "INTO" in names),
        "words": _own_words(tokens[start:]),
        "tables": _tables(tokens),
        "text": " ".join(word for _, word in tokens),
    }


def _own_words(tokens: list[_Token]) -> list[str]:
    """Not those of a subquery."""
    words, depth = [], 0
    for kind, word in tokens:
        depth += (word == "(") - (word == ")") if kind == "sign" else 0
        if depth < 0:
            break
        if depth == 0 and kind == "word":
            words.append(word)
    return words


def _tables(tokens: list[_Token]) -> list[str]:
    """In lower case, and without their schemas."""
    tables: list[str] = []
    in_list, is_next = [False], False  # `in_list` has an entry for each open bracket
    for at, (kind, word) in enumerate(tokens):
        if kind == "word" and word in _BEFORE_A_TABLE and (at == 0 or tokens[at - 1][1] not in ("FOR", "DO", "KEY")):
            in_list[-1] = is_next = True
        elif kind == "word" and word in _AFTER_TABLES:
            in_list[-1] = is_next = False
        elif kind in ("word", "name"):
            if is_next and not (kind == "word" and word in _NO_TABLE) and tokens[at + 1 : at + 2] != [("sign", ".")]:
                tables.append(word.lower())
                is_next = False
        elif word == "(":
            in_list.append(False)
            is_next = False
        elif word == ")" and len(in_list) > 1:
            in_list.pop()
        elif word == ",":
            is_next = in_list[-1]
    return list(dict.fromkeys(tables))
