"""Python reprs as plain data. Some emitters record a message in no other way. Nothing in one is ever run."""

import ast
import re
from typing import Any, Final

_MAX_LENGTH: Final = 1_000_000
_OPENING: Final = re.compile(r"[\[(]*(?:\{'|[A-Z]\w*\(\s*\w+=)")
STRING: Final = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
# A string, whole or cut, which is kept; an enum's member, which stands for its value; or an object's address.
_TOKEN: Final = re.compile(rf"""({STRING}|['"].*+)|<[\w.]+: ({STRING})>|<(?:[^<>]|<[^<>]*+>)*+>""")


def is_repr(value: Any) -> bool:
    return type(value) is str and _OPENING.match(value) is not None


def from_repr(text: str) -> Any:
    """An object becomes a dict of its keyword arguments. A text that is no repr stays as it is."""
    if len(text) > _MAX_LENGTH or not is_repr(text):
        return text
    try:
        return _plain(ast.parse(_TOKEN.sub(lambda found: found[1] or found[2] or "None", text), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text


def _plain(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Constant):
        if isinstance(node.value, str):  # an escape can spell half of a character, which JSON cannot hold
            return node.value.encode(errors="replace").decode()
        return node.value if isinstance(node.value, int | float) else None
    if isinstance(node, ast.List | ast.Tuple):
        return [_plain(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        return {str(_plain(key)): _plain(item) for key, item in zip(node.keys, node.values, strict=True)}
    if isinstance(node, ast.Call):
        return {field.arg.lstrip("_"): _plain(field.value) for field in node.keywords if field.arg}
    if isinstance(node, ast.UnaryOp) and isinstance(number := _plain(node.operand), int | float):
        return -number if isinstance(node.op, ast.USub) else number
    return None
