"""Parses YAML into values, and into the nodes that know their lines."""

import re
from collections.abc import Hashable
from typing import Any, ClassVar, NoReturn

import yaml

from otel_trajeval.model import InputError

MAX_ALIAS_GROWTH = 100_000
MAX_DEPTH = 100


class _Loader(yaml.CSafeLoader):
    """YAML 1.2's scalars: under PyYAML's 1.1 rules `off` and `no` are booleans and `12:30` is a number."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != "tag:yaml.org,2002:merge":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"key {key.value!r} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def _refuse_tag(_: Any, node: yaml.Node) -> NoReturn:
    """PyYAML would quote the tag, which may be a password."""
    raise yaml.MarkedYAMLError(problem="a value that starts with ! needs quotes", problem_mark=node.start_mark)


_Loader.add_constructor(None, _refuse_tag)

for _tag, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",  # 007 stays text: it is an identifier more often than a number
    "float": r"[-+]?(\.[0-9]+|[0-9]+\.[0-9]*|[0-9]+(\.[0-9]*)?[eE][-+][0-9]+)",
    "merge": "<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^(?:{_pattern})$"), None)


def parse(data: bytes, source: str) -> list[tuple[Any, yaml.Node | None]]:
    documents = []
    loader = _Loader(data)
    try:
        _check_size(data)
        while loader.check_node():
            node = loader.get_node()
            value = None if node is None else loader.construct_document(node)
            if value is not None:
                documents.append((value, node))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}:{line}: not valid YAML: {error.problem} {error.context or ''}".strip()) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InputError(f"{source}:{line}: not UTF-8 text: {error.reason}") from None
    except ValueError as error:
        raise InputError(f"{source}: not valid YAML: {error}") from None
    return documents


def _check_size(data: bytes) -> None:
    """Refuses what would overflow the parser's stack, or grow without bound when its aliases are followed."""
    sizes: dict[str, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    count = aliased = 0
    for event in yaml.parse(data, _Loader):
        problem = None
        count += 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, count))
            if len(open_nodes) > MAX_DEPTH:
                problem = f"nested more than {MAX_DEPTH} deep"
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_nodes.pop()
            if anchor:
                sizes[anchor] = count - start
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor or "", 1)
            count, aliased = count + size, aliased + size
            if aliased > MAX_ALIAS_GROWTH or any(anchor == event.anchor for anchor, _ in open_nodes):
                problem = f"aliases expand to more than {MAX_ALIAS_GROWTH:,} values"
        if problem:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


def line_of(node: yaml.Node, place: tuple[str | int, ...]) -> int:
    mark = node.start_mark
    for part in place:
        if isinstance(node, yaml.MappingNode):
            key, node = next(((key, value) for key, value in node.value if key.value == part), (None, node))
            if key is None:
                break
            mark = key.start_mark
        elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
            node = node.value[part]
            mark = node.start_mark
    return mark.line + 1
