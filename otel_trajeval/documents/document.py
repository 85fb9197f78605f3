"""Parses YAML, and finds the line of a value afterwards."""

import re
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import msgspec
import yaml

from otel_trajeval.model import InputError

Place = tuple[str | int, ...]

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


class Document(msgspec.Struct):
    source: str
    data: Any
    node: yaml.Node | None = None
    line: int | None = None  # for a document that is one line of its file
    text: bytes | None = None  # JSON that a faster parser read; parsed again as YAML only to place a mistake
    place: Place = ()  # for an item of a top-level list

    def entries(self) -> list["Document"]:
        """Each item of a top-level list as a document of its own, or else itself."""
        if not isinstance(self.data, list):
            return [self]
        return [msgspec.structs.replace(self, data=item, place=(index,)) for index, item in enumerate(self.data)]

    def problem(self, place: Place, message: str) -> str:
        place = (*self.place, *place)
        line = self._line_of(place)
        path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
        return ": ".join(filter(None, (f"{self.source}:{line}" if line else self.source, path, message)))

    def _line_of(self, place: Place) -> int | None:
        if self.node is None and self.text is not None:
            with suppress(InputError):
                self.node = parse_yaml(self.text.replace(b"\t", b" "), self.source)[0].node
        if self.node is None:
            return self.line
        node, mark = self.node, self.node.start_mark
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


def describe_os_error(error: OSError) -> str:
    return error.strerror or str(error)


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {describe_os_error(error)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text") from None


def read_documents(path: Path) -> list[Document]:
    try:
        return parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {describe_os_error(error)}") from None


def read_document(path: Path) -> Document:
    """An empty file is an empty mapping."""
    documents = read_documents(path)
    if len(documents) > 1:
        raise InputError(documents[1].problem((), "a second YAML document starts here; only one is read"))
    return documents[0] if documents else Document(str(path), {})


def parse_yaml(data: bytes, source: str) -> list[Document]:
    documents = []
    loader = _Loader(data)
    try:
        _check_size(data)
        while loader.check_node():
            node = loader.get_node()
            value = None if node is None else loader.construct_document(node)
            if value is not None:
                documents.append(Document(source, value, node))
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
