"""Finds the values that a name beside them gives away, in code, configuration, URLs, headers, commands and prose."""

import re
from typing import Final

from otel_trajeval.redaction import labels
from otel_trajeval.redaction.deadline import Deadline
from otel_trajeval.redaction.labels import LONGEST_NAME, STEMS, fits, is_words, kind_of, label_of
from otel_trajeval.redaction.scanning import Found, word_mask
from otel_trajeval.redaction.values import BARE, NEAR, REFERENCE, is_code, strings_within, value_at

_Q: Final = r"""(?:\\{0,7}["'`]|&quot;)"""
_GAP: Final = r"(?:\s|\\{1,4}[nrt]){0,80}+"
_ASSIGNS: Final = re.compile(
    rf"{_Q}?\]?(?:\*\*)?[ \t.]{{0,40}}+"
    rf"(?::\ ?(?:str|string|String|bytes)\ ?=|:=|=>|=(?!=)|:(?!:)|\uff1a|%3[DdA]|\\u003d)(?:\*\*(?=\ ))?"
    rf"(?:{_GAP}(?={_Q})|[ \t]{{0,40}}+)"
)
_SAYS: Final = re.compile(
    r"(?:(?: (?:for|of|on|to)(?: [\w.@'-]{1,40}){1,4}?)? (?:is|was|ist|es|est)(?: now| set to)?(?::\s{0,3}(?=\s))?"
    r"| (?:(?:re)?set |changed )?to|'s| provided:| for(?: [\w.@'-]{1,40}){1,4}?:| \|| -| ?#)?"
    r"""(?:[ \t]{1,8}|(?<=[:\n])\n)|\((?=["'])"""
)
_NEXT_ITEM: Final = re.compile(rf"{_Q}, ?{_GAP}(?={_Q})")
_ELEMENT: Final = re.compile(
    rf"(?:\s[^<>]{{0,{NEAR}}}+|{_Q})?>{_GAP}(?:<!\[CDATA\[((?:[^\]<]|\](?!\]>)|<(?!!\[))++)\]\]>|([^<>]++(?:>[^<>]*+){{0,4}}+)(?=<\\?/))"
)
_ESCAPED_ELEMENT: Final = re.compile(r"&gt;((?:[^&]|&amp;)++)&lt;/")
_OPENS_TAG: Final = re.compile(r"<(?:\w{1,20}:)?$")
_NAMES: Final = re.compile(
    rf"(?i:name|key|field|type|id|header|selector|label){_Q}?\s{{0,3}}[:=>]\s{{0,3}}{_Q}?[\w/#.-]{{0,60}}$"
)
_VALUE_FIELD: Final = rf"(?:(?i:value)|\btext|\bcontent){_Q}?\s{{0,3}}[:=]\s{{0,3}}"
_WITHIN_RECORD: Final = r"(?:(?!\n\s{0,40}- |/>|><[^nv/])[^{}]){0,120}?"
_VALUE_AFTER: Final = re.compile(rf"</\w{{1,8}}>{_GAP}<(?i:value|string)(?=>)|{_WITHIN_RECORD}{_VALUE_FIELD}")
_VALUE_BEFORE: Final = re.compile(rf"\{{{_GAP}{_Q}?{_VALUE_FIELD}(?=[^{{}}]*+$)")
_TO_SEMICOLON: Final = re.compile(r"""\{[^{}\n]{1,200}+\}|[^;"'\\\n=]{1,100}+(?=;)""")
_TO_LINE_END: Final = re.compile(r"""(?<==)[^\s"'`\\\[{]{1,200}+(?=\r?\n|$)""")
_BLOCK: Final = re.compile(r"[|>][+-]?\r?\n([ \t]++)([^\n]*+(?:\n\1[^\n]*+)*+)")
_INDENTED: Final = re.compile(r"\r?\n([ \t]++)([^\n]*+(?:\n\1[^\n]*+)*+)")
_INDENTED_VALUE: Final = re.compile(r"""(?m)(?:^[ \t]*+(?:- )?|: ++)["']?([^\s"']++)(?<!:)["']?\r?$""")
# Commands whose one-letter flag takes a password, up to where it begins.
_COMMAND: Final = re.compile(
    r"""(?:mysql\w{0,5}|mariadb)(?: [^\s|;]{1,80}+){0,12}? -p(?=\S)|sshpass -p ?"""
    r"""|(?:(?:docker|podman|az|oc|registry) login|mongo(?:sh|dump)?)(?: [^\s|;]{1,80}+){0,12}? -p """
    r"""|ldap\w{1,8}(?: [^\s|;]{1,80}+){0,12}? -w |(?:sqlcmd|bcp)(?: [^\s|;]{1,80}+){0,12}? -P ?"""
    r"""|secret set(?: [^\s|;]{1,80}+){0,6}? (?:--body|-b) |echo (?=\S{1,200} \| [^|\n]{0,120}--password-stdin)"""
    r"""|redis-cli(?: [^\s|;]{1,80}+){0,12}? -a """
    r"""|curl(?: [^\s|;]{1,200}+){0,16}? (?:-u ?|--user[ =])["']?[^\s:]{0,80}+:"""
    r"""|curl(?: [^\s|;]{1,200}+){0,16}? -b (?=["']?\w{1,80}=)"""
)
_FLAG: Final = re.compile(r" -(?:[pPu]|[abw] |-user|-body|-password-stdin)")


def find_labelled(text: str, data: bytes, deadline: Deadline) -> list[Found]:
    found: list[Found] = []
    lower = data.lower()
    stem = STEMS.search(lower)
    words = word_mask(data) if stem else b""
    while stem:
        deadline.step()
        start, end = _name_around(text, words, stem.start(), stem.end())
        name = text[start:end]
        label = _label_in_place(text, name, start)
        values = _values(text, name, label, start, end) if label else []
        if label and values:
            found += [(first, last, kind_of(label)) for first, last in values]
            end = max(end, values[-1][1])
        stem = STEMS.search(lower, max(end, stem.end()))
    command = _COMMAND.search(text) if _FLAG.search(text) else None
    while command:
        deadline.step()
        values = value_at(text, command.end(), labels.PASSWORD)
        found += [(first, last, "secret") for first, last in values]
        command = _COMMAND.search(text, values[-1][1] if values else command.end())
    return found


def _name_around(text: str, words: bytes, first: int, last: int) -> tuple[int, int]:
    floor = max(first - LONGEST_NAME, 0)
    start = max(words.rfind(b" ", floor, first) + 1, floor)
    if start and text[start - 1] in "\\%":  # what is left of `\n` or `%3F`
        start = min(start + (1 if text[start - 1] == "\\" else 2), first)
    if text.startswith("ña", last):
        return start, last + 2
    end = words.find(b" ", last, last + LONGEST_NAME)
    end = min(len(text), last + LONGEST_NAME) if end < 0 else end
    if text[end : end + 7].lower() == " number":
        end += 7
    return start, end - 1 if text[end - 1] == "." else end


def _label_in_place(text: str, name: str, start: int) -> str | None:
    before = text[start - 1] if start else ""
    if before == " " and name.lower() in ("key", "token", "code", "phrase"):  # as in "API key"
        return label_of(f"{text[max(start - 20, 0) : start - 1].rpartition(' ')[2]} {name}")
    if name == "PWD" and text.startswith("=/", start + 3):  # the working directory
        return None
    if name == "code" and before in ("?", "&"):  # OAuth's
        return labels.KEY
    return label_of(name)


def _values(text: str, name: str, label: str, start: int, end: int) -> list[tuple[int, int]]:
    """Where the values of the name between `start` and `end` lie."""
    before = text[max(start - 80, 0) : start]
    if _OPENS_TAG.search(before[-22:]):
        return _element(text, end, label) if not text.startswith(":", end) else []
    if before.endswith("&lt;") and (element := _ESCAPED_ELEMENT.match(text, end)):
        return [element.span(1)] if fits(label, element[1]) else []
    if before.endswith(":") and text.startswith(":", end):  # a part of an ARN, or of a key in a cache
        return []
    if assigns := _ASSIGNS.match(text, end):
        at = assigns.end()
        # In a connection string, a value runs to the semicolon.
        whole = _TO_SEMICOLON.match(text, at) if before.endswith((";", "; ")) and text[at - 1] == "=" else None
        if whole and fits(label, whole[0]) and not REFERENCE.fullmatch(whole[0]):
            return [whole.span()]
        # A variable's value runs to the end of the line, unless it is quoted.
        whole = _TO_LINE_END.match(text, at) if before[-1:] in ("", "\n") and name.isupper() else None
        if whole and fits(label, whole[0]) and not is_code(whole[0]):
            return [whole.span()]
        return _assigned(text, at, label, name)
    if _NAMES.search(before) and (paired := _paired(text, label, start, end)):
        return paired
    if item := _NEXT_ITEM.match(text, end):
        is_pair = name.startswith("-") or before.rstrip("\"'\\").rstrip().endswith(("(", "["))
        values = value_at(text, item.end(), label) if is_pair else []
        # A list of field names is no pair.
        return [(first, last) for first, last in values if name[0] == "-" or not _is_name(text[first:last], name)]
    if says := _SAYS.match(text, end):
        is_flag = name.startswith("-") and says[0].isspace()
        is_prose = name.lower() in ("pass", "auth", "cookie", "cookies", "credential")  # common words
        # `getToken("name")` takes no secret.
        is_prose |= says[0] == "(" and "set" not in name.lower() and "with" not in name.lower()
        return [] if is_prose else _said(text, says.end(), label, is_flag=is_flag)
    return []


def _is_name(value: str, neighbour: str) -> bool:
    return is_words(value[:NEAR]) and value.isupper() == neighbour.isupper()


def _element(text: str, at: int, label: str) -> list[tuple[int, int]]:
    element = _ELEMENT.match(text, at)
    if not element:
        return []
    first, value = element.start(element.lastindex or 0), (element[1] or element[2]).rstrip()
    is_taken = fits(label, value.rpartition(" ")[2]) and not REFERENCE.fullmatch(value[:NEAR])
    return [(first, first + len(value))] if is_taken else []


def _paired(text: str, label: str, start: int, end: int) -> list[tuple[int, int]]:
    """The name is itself a value, as in `{"name": "token", "value": …}`."""
    if values := _element(text, end, label) if text[end : end + 1] in ('"', "'", "\\") else []:
        return values
    if field := _VALUE_BEFORE.search(text, max(start - 2 * NEAR, 0), start) or _VALUE_AFTER.match(text, end):
        is_tag = text.startswith(">", field.end())
        return _element(text, field.end(), label) if is_tag else value_at(text, field.end(), label)
    return []


def _assigned(text: str, at: int, label: str, name: str) -> list[tuple[int, int]]:
    if label in labels.CONTAINERS:
        if text.startswith(("[", "{", '("', "('"), at) and (nested := strings_within(text, at, label)):
            return nested
        if block := _BLOCK.match(text, at):
            return [block.span(2)]
        if text[at - 1] == ":" and (block := _INDENTED.match(text, at, at + 2 * NEAR)):
            lines = _INDENTED_VALUE.finditer(text, at, block.end())
            return [span for line in lines for span in value_at(text, line.start(1), labels.TOKEN)]
    values = value_at(text, at, label)
    bare = text[at : min(values[0][1], at + NEAR)] if values and values[0][0] == at else ""
    # As in `password=password` and `password=new_password`.
    is_variable = "_" in bare and is_words(bare) and (text.endswith(" = ", 0, at) or label_of(bare) is not None)
    return [] if is_variable or bare == name.rpartition(".")[2] else values


def _said(text: str, at: int, label: str, *, is_flag: bool) -> list[tuple[int, int]]:
    """With no `=` or `:` between, the next word is mostly just a word."""
    if text.startswith("-", at):
        return []
    if is_flag or label not in (labels.PASSWORD, labels.PHRASE) or text.startswith(('"', "'", '\\"'), at):
        return value_at(text, at, label)
    word = BARE.match(text, at + text.startswith("`", at), at + NEAR)
    value = word[0].strip(".:!?()*") if word else ""
    is_odd = len(value) >= 6 and (value[-1].isdigit() or not is_words(value))
    return value_at(text, at, labels.PASSWORD) if is_odd and value.isascii() and "://" not in value else []
