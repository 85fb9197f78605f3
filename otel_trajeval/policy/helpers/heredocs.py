"""Rewrites here-documents as here-strings. The parser fails on much that may follow a marker, such as `2>&1 | tail`."""

import re

_MARKER = re.compile(
    r"(?P<redirect>(?<= )>>? ?[^\s<>;&|]{1,200} )?(?<!<)<<-?[ \t]*"
    r"""(?P<quote>['"\\]?)(?P<end>[A-Za-z_][\w-]*)(?P=quote)?"""
)


def without_heredocs(text: str) -> str:
    lines, rewritten = iter(text.split("\n")), []

    def as_string(marker: re.Match[str]) -> str:
        body = []
        for line in lines:
            if line.lstrip("\t") == marker["end"]:
                break
            body.append(line)
        else:
            raise ValueError("a here-document does not end")
        given = "\n".join(body)
        if marker["quote"]:
            word = "'" + given.replace("'", "'\\''") + "'"
        else:
            word = '"' + re.sub(r'(\\[^"])|\\?"', lambda found: found[1] or '\\"', given) + '"'
        return f"<<< {word} {marker['redirect'] or ''}"  # the parser takes them only in this order

    try:
        for line in lines:
            rewritten.append(_MARKER.sub(as_string, line))
    except ValueError:
        return text
    return "\n".join(rewritten)
