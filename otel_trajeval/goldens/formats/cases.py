"""Test cases with `expected_tools`, `expected_tool_params` and `expected_trajectory`."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from otel_trajeval.documents import Document
from otel_trajeval.goldens.formats.foreign import LenientChecker, has_any, name_from_file
from otel_trajeval.goldens.golden import Expect, Golden, Match
from otel_trajeval.model import Step


class _Action(Struct):
    action: str | None = None
    tool: str | None = None
    params: dict[str, Any] | None = None
    contains: list[str] | str = []

    def __post_init__(self) -> None:
        if self.action == "tool_call" and not self.tool:
            raise ValueError("a tool_call needs a tool")


class _Case(Struct):
    input: str
    id: str | None = None
    expected_tools: list[str] | None = None
    expected_tool_params: dict[str, Any] = {}
    expected_trajectory: list[_Action] = []
    max_steps: Annotated[int, Meta(ge=1)] | None = None
    success_criteria: list[str] | str = []
    category: str | None = None


class _Cases(Struct):
    test_cases: list[_Case]


def recognises(data: Any) -> bool:
    return has_any(data, "input", "expected_tools", "expected_trajectory", "test_cases")


def read(document: Document) -> list[Golden]:
    name = name_from_file(document)
    if "test_cases" in document.data:
        found = LenientChecker(document).require(_Cases).test_cases
        return [_golden(case, f"{name}-{number}") for number, case in enumerate(found, 1)]
    return [_golden(LenientChecker(document).require(_Case), name)]


def _golden(case: _Case, fallback_id: str) -> Golden:
    steps = [Step("tool_call", None, each.tool, each.params or None) for each in case.expected_trajectory if each.tool]
    ordered = {step.name for step in steps}
    unordered = [tool for tool in case.expected_tools or () if tool not in ordered]
    steps += [Step("tool_call", None, tool) for tool in unordered]
    match: Match = "superset" if unordered else "exact" if case.expected_tools == [] and not steps else "subsequence"

    loose = {}
    for key, value in case.expected_tool_params.items():
        named = [step for step in steps if step.name == key and isinstance(value, dict)]
        if named:
            named[0].args = value | (named[0].args or {})
        elif len(steps) == 1:
            steps[0].args = {key: value} | (steps[0].args or {})
        else:
            loose[key] = value
    texts = [text for each in case.expected_trajectory if not each.tool for text in _as_list(each.contains)]
    return Golden(
        task_id=case.id or fallback_id,
        query=case.input,
        steps=steps,
        expect=Expect(match, args="subset", some_call_has=loose, max_steps=case.max_steps, answer_contains=texts),
        success_criteria="\n".join(_as_list(case.success_criteria)) or None,
        slice=case.category,
    )


def _as_list(value: list[str] | str) -> list[str]:
    return [value] if isinstance(value, str) else value
