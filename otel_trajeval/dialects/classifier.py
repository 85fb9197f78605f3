"""Finds the table that a span belongs to, at a cost that does not grow with the number of tables."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any, Final

from otel_trajeval.dialects.keys import as_key_text, holds, look_up
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.vocabularies import KINDS
from otel_trajeval.dialects.vocabularies.genai import GENAI, GENAI_ROLES
from otel_trajeval.dialects.vocabularies.own import own_kinds
from otel_trajeval.dialects.vocabularies.vocabulary import SCOPE, SPAN_NAME, Kinds, Role, Vocabulary
from otel_trajeval.otlp import Span
from otel_trajeval.otlp.values import KeyFlags

_MAX_SCOPES: Final = 1024  # that are remembered
_MAX_SCOPE_LENGTH: Final = 256


class Classifier:
    def __init__(self, own: Iterable[Mapping[str, Any]] = ()) -> None:
        """`own` holds the entries of a policy's `spans` section, which outrank the built-in tables."""
        self._tables: list[Kinds] = [*map(own_kinds, own), *KINDS]
        # Each table has a bit, which is set for the spans that it may apply to.
        self._always = 0
        self._by_name: dict[str, int] = {}
        by_key: dict[str, int] = {}
        for index, kinds in enumerate(self._tables):
            bit, attribute = 1 << index, kinds.key.partition("#")[0]
            if attribute not in (SPAN_NAME, SCOPE):
                by_key[attribute] = by_key.get(attribute, 0) | bit
            elif kinds.otherwise:
                self._always |= bit
            else:
                for name in kinds.roles:
                    self._by_name[name] = self._by_name.get(name, 0) | bit
        self._by_key = KeyFlags(by_key)
        self._by_scope: dict[str, int] = {}

    def node(self, span: Span) -> Node:
        derived: dict[str, Any] = {}
        role, keys = self._classify(span, derived)
        if keys.title_prefix:
            derived[SPAN_NAME] = span.name.removeprefix(keys.title_prefix)
        node = Node(span, role or "other", keys, span.parent_id, span.start)
        node.is_placed, node.derived = role is not None, derived
        return node

    def _classify(self, span: Span, derived: dict[str, Any]) -> tuple[Role | None, Vocabulary]:
        bits = span.flags_of(self._by_key) | self._by_name.get(span.name, 0) | self._always
        bits = bits and bits & self._allowed_in(span.scope)
        while bits:
            lowest = bits & -bits
            bits ^= lowest
            kinds = self._tables[lowest.bit_length() - 1]
            if not kinds.when or all(key == SCOPE or holds(span, key, glob, derived) for key, glob in kinds.when):
                role = kinds.roles.get(as_key_text(look_up(span, kinds.key, derived)) or "")
                if role is None and kinds.defers:
                    role = GENAI_ROLES.get(span.text("gen_ai.operation.name") or "")
                return role or kinds.otherwise, kinds.vocabulary
        # Early GenAI spans have no operation name.
        if span.has("gen_ai.request.model"):
            return "other" if "embed" in f"{span.name}{span.first(GENAI.model)}".lower() else "model", GENAI
        # The conventions begin a span's name with its operation, and no limit drops a name.
        return GENAI_ROLES.get(span.name.partition(" ")[0]) if span.lost_content else None, GENAI

    def _allowed_in(self, scope: str) -> int:
        bits = self._by_scope.get(scope)
        if bits is None:
            bits = 0
            for index, kinds in enumerate(self._tables):
                if all(fnmatchcase(scope, glob) for key, glob in kinds.when if key == SCOPE):
                    bits |= 1 << index
            if len(self._by_scope) < _MAX_SCOPES and len(scope) < _MAX_SCOPE_LENGTH:
                self._by_scope[scope] = bits
        return bits


BUILT_IN: Final = Classifier()
