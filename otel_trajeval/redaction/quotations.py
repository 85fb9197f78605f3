"""Masks what a finding quotes as it is masked where it came from.

A quoted value has lost the label beside it, and may be a part of a secret, or one in lower case.
"""

import re
from bisect import bisect_right
from collections.abc import Callable
from typing import Final

from otel_trajeval.model import Finding, Trajectory
from otel_trajeval.model.content import leaves
from otel_trajeval.redaction.arguments import Named
from otel_trajeval.redaction.deadline import Deadline
from otel_trajeval.redaction.scanning import Found, narrow

_QUOTED: Final = re.compile(r"""(?<!\w)(['"])((?:(?!\1)[^\\]|\\.){1,400}+)\1""")
_ESCAPED: Final = re.compile(r"""\\([\\'"nrt])""")
_ESCAPES: Final = {"n": "\n", "r": "\r", "t": "\t"}
_SHORTEST_PART: Final = 4  # a shorter one is in any text


class Quotations:
    def __init__(
        self,
        run: Trajectory,
        findings: list[Finding],
        named: Named,
        find: Callable[[str], list[Found]],
        placeholder: Callable[[str, str], str],
        deadline: Deadline,
    ) -> None:
        self._deadline = deadline
        self._run, self._named, self._find, self._placeholder = run, named, find, placeholder
        self._found: dict[str, list[Found]] = {}
        self._texts: list[tuple[str, bytes]] | None = None
        self._steps = {at for one in findings if "'" in one.message or '"' in one.message for at in one.steps}

    def masked(self, message: str) -> str:
        """Raises `OutOfTime`."""
        return _QUOTED.sub(self._quotation, message) if "'" in message or '"' in message else message

    def _quotation(self, quoted: re.Match[str]) -> str:
        value = _ESCAPED.sub(lambda escape: _ESCAPES.get(escape[1], escape[1]), quoted[2])
        masked = self._mask(value)
        return quoted[0] if masked == value else repr(masked)

    def _mask(self, value: str) -> str:
        needle = narrow(value).lower()
        for whole, kind in self._named.items():
            self._deadline.step(1 + len(whole) // 1000)
            if whole.lower() == value.lower() or (len(value) >= _SHORTEST_PART and value.lower() in whole.lower()):
                return self._placeholder(kind, whole)
        for source, folded in self._sources() if len(value) >= _SHORTEST_PART else ():
            self._deadline.step(1 + len(source) // 1000)
            at = folded.find(needle)
            if at >= 0 and (masked := self._as_in(source, at, value)) != value:
                return masked
        return value

    def _as_in(self, source: str, at: int, value: str) -> str:
        if source not in self._found:
            self._found[source] = self._find(source)
        found, pieces, position = self._found[source], [], 0
        first = bisect_right(found, at, key=lambda one: one[1])
        for start, end, kind in found[first : first + len(value)]:
            if start < at + len(value):
                pieces += [value[position : max(start - at, 0)], self._placeholder(kind, source[start:end])]
                position = end - at
        return "".join([*pieces, value[position:]])

    def _sources(self) -> list[tuple[str, bytes]]:
        if self._texts is not None:
            return self._texts
        run = self._run
        texts = [run.query, run.final_answer]
        for index, step in enumerate(run.steps):
            if index in self._steps or step.kind == "user_message":
                texts += [step.output, step.error, *(leaf for _, leaf in leaves(step.args) if type(leaf) is str)]
        self._texts = [(text, narrow(text).lower()) for text in dict.fromkeys(texts) if text]
        return self._texts
