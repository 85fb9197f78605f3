"""Policies that come with trajeval, and that a policy file can `include`.

A preset has `settings`, which a policy can change, `terms`, which its expressions share, and the `policy` itself.
`<<name>>` stands for a setting or a term, and a key of `tools` that is only that stands for each name in the list.
"""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from otel_trajeval.documents import Checker, Document, Place, read_document
from otel_trajeval.policy.expressions import Expression
from otel_trajeval.policy.format import Include

NAMES = ("coding", "support")
_NAME = re.compile(r"<<(\w+)>>")


@cache
def preset(name: str) -> dict[str, Any]:
    return dict(read_document(Path(__file__).with_name(f"{name}.yaml")).data)


def with_presets(checker: Checker) -> Document:
    """The policy over what it includes. Its own values keep their places, so that a mistake is given its line."""
    document = checker.document
    if not isinstance(document.data, dict) or "include" not in document.data:
        return document
    data = {key: value for key, value in document.data.items() if key != "include"}
    for name, (place, given) in _included(document.data["include"], checker).items():
        if name in NAMES:
            values = preset(name)["terms"] | _settings(preset(name)["settings"], given, place, checker)
            data = _over(_filled(preset(name)["policy"], values, given), data)
        else:
            checker.report_unknown(place, "preset", name, NAMES)
    return Document(document.source, data, document.node, document.line, document.text, document.place)


def _included(written: Any, checker: Checker) -> dict[str, tuple[Place, dict[str, Any]]]:
    include: Any = checker.convert(written, Include, ("include",)) or []  # type: ignore[arg-type]
    if isinstance(include, dict):
        return {name: (("include", name), given) for name, given in include.items()}
    names = [include] if isinstance(include, str) else include
    return {name: (("include", index), {}) for index, name in enumerate(names)}


def _settings(defaults: dict[str, Any], given: dict[str, Any], place: Place, checker: Checker) -> dict[str, Any]:
    """A list adds to the default, so that naming one more secret file forgets none."""
    settings = dict(defaults)
    for key, value in given.items():
        if key not in defaults:
            checker.report_unknown((*place, key), "setting", key, defaults)
        elif isinstance(defaults[key], list):
            more = checker.convert([value] if isinstance(value, str) else value, list[str], (*place, key))
            if key.endswith("_tools") and any(set(name) & set("*?[") for name in more or ()):
                checker.report((*place, key), "list each tool by its name; this takes no glob")
            settings[key] = list(dict.fromkeys([*defaults[key], *(more or ())]))
        elif isinstance(defaults[key], int):
            settings[key] = checker.convert(value, int, (*place, key)) or 0
        elif expression := checker.convert(value, Expression, (*place, key)):
            settings[key] = expression.source
    return settings


def _filled(value: Any, values: dict[str, Any], given: dict[str, Any]) -> Any:
    def spelt(found: re.Match[str]) -> str:
        term = values[found[1]]
        if not isinstance(term, str):
            return json.dumps(term, ensure_ascii=False)
        # The policy's own text is never searched for names, and may end in a comment.
        return f"({term}\n)" if found[1] in given else f"({_NAME.sub(spelt, term)})"

    if isinstance(value, dict):
        filled: dict[str, Any] = {}
        for key, item in value.items():
            names = values[found[1]] if (found := _NAME.fullmatch(key)) else [key]
            filled |= dict.fromkeys(names, _filled(item, values, given))
        return filled
    if isinstance(value, list):
        return [_filled(item, values, given) for item in value]
    return _NAME.sub(spelt, value) if isinstance(value, str) else value


def _over(base: Any, own: Any, key: str = "") -> Any:
    """Mappings merge. The policy's cases are tried first, and its rule replaces one of the same name."""
    if key == "checks" and isinstance(own, dict):
        own = {name: {"level": entry} if isinstance(entry, str | bool) else entry for name, entry in own.items()}
    if isinstance(base, dict) and isinstance(own, dict):
        return own | {name: _over(value, own.get(name), name) for name, value in base.items()}
    if key == "cases" and isinstance(own, list):
        return own + base
    if key == "rules" and isinstance(own, list):
        taken = [rule.get("name") for rule in own if isinstance(rule, dict)]
        return own + [rule for rule in base if rule["name"] not in taken]
    return base if own is None else own
