"""Google ADK's eval sets, and its older test files. A run is one invocation, so each is a golden of its own."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import UNSET, Struct, field
from msgspec.structs import replace

from otel_trajeval.documents import Document
from otel_trajeval.goldens.formats.foreign import LenientChecker, expecting, has_any, name_from_file, starts_with_any
from otel_trajeval.goldens.golden import Golden
from otel_trajeval.model import Step


class _Call(Struct):
    name: str
    args: dict[str, Any] | None = None


class _Part(Struct):
    text: str = ""
    thought: bool = False
    function_call: _Call | None = None


class _Content(Struct):
    parts: list[_Part] = []

    @property
    def text(self) -> str | None:
        return "".join(part.text for part in self.parts if not part.thought) or None


class _Event(Struct):
    author: str | None = None
    content: _Content = field(default_factory=_Content)


class _Intermediate(Struct):
    tool_uses: list[_Call] = []
    invocation_events: list[_Event] = []


class _RubricText(Struct):
    text_property: str = ""


class _Rubric(Struct):
    rubric_content: _RubricText


class _Invocation(Struct):
    user_content: _Content
    final_response: _Content = field(default_factory=_Content)
    intermediate_data: _Intermediate | None = None
    rubrics: list[_Rubric] = []


class _Scenario(Struct):
    starting_prompt: str


class _Case(Struct):
    eval_id: str
    conversation: list[_Invocation] = []
    conversation_scenario: _Scenario | None = None  # a simulated user, with no expected path
    rubrics: list[_Rubric] = []

    def __post_init__(self) -> None:
        if not self.conversation and not self.conversation_scenario:
            raise ValueError("an eval case needs a conversation")


class _EvalSet(Struct):
    eval_cases: list[_Case]


class _OldCall(Struct):
    tool_name: str
    tool_input: dict[str, Any] | None = None


class _OldTurn(Struct):
    query: str
    expected_tool_use: list[_OldCall] | None = None
    reference: str = ""


class _OldCase(Struct):
    name: str
    data: list[_OldTurn]


def recognises(data: Any) -> bool:
    is_old_case = has_any(data, "name") and starts_with_any(data.get("data"), "query")
    return has_any(data, "eval_cases", "evalCases") or is_old_case or starts_with_any(data, "expected_tool_use")


def read(document: Document) -> list[Golden]:
    checker = LenientChecker(replace(document, data=_normalised(document.data)))
    if isinstance(document.data, list):
        found = [_from_old_format(_OldCase(name_from_file(document), checker.require(list[_OldTurn])))]
    elif has_any(document.data, "eval_cases", "evalCases"):
        found = checker.require(_EvalSet).eval_cases
    else:
        found = [_from_old_format(checker.require(_OldCase))]
    return [golden for case in found for golden in _goldens(case)]


def _normalised(value: Any) -> Any:
    """ADK writes its keys in snake case or camel case, and may write every unset one as null."""
    if isinstance(value, dict):
        entries = ((re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower(), item) for key, item in value.items())
        return {key: v if key in ("args", "tool_input") else _normalised(v) for key, v in entries if v is not None}
    return [_normalised(item) for item in value] if isinstance(value, list) else value


def _from_old_format(case: _OldCase) -> _Case:
    def invocation(turn: _OldTurn) -> _Invocation:
        calls = [_Call(call.tool_name, call.tool_input) for call in turn.expected_tool_use or ()]
        between = None if turn.expected_tool_use is None else _Intermediate(calls)
        return _Invocation(_Content([_Part(turn.query)]), _Content([_Part(turn.reference)]), between)

    return _Case(case.name, [*map(invocation, case.data)])


def _goldens(case: _Case) -> Iterator[Golden]:
    scenario = case.conversation_scenario
    turns = case.conversation or [_Invocation(_Content([_Part(scenario.starting_prompt if scenario else "")]))]
    for number, turn in enumerate(turns, 1):
        steps = _steps(turn.intermediate_data or _Intermediate())
        criteria = "\n".join(rubric.rubric_content.text_property for rubric in case.rubrics + turn.rubrics)
        yield Golden(
            task_id=case.eval_id if len(turns) == 1 else f"{case.eval_id}/{number}",
            turn=UNSET if len(turns) == 1 else number,
            query=turn.user_content.text,
            final_answer=turn.final_response.text,
            steps=steps,
            expect=None if turn.intermediate_data is None else expecting(steps),
            success_criteria=criteria or None,
        )


def _steps(between: _Intermediate) -> list[Step]:
    calls: list[tuple[str | None, _Call]] = [(None, call) for call in between.tool_uses]
    for event in between.invocation_events:
        calls += [(event.author, part.function_call) for part in event.content.parts if part.function_call]
    return [
        Step("handoff", actor, str((call.args or {}).get("agent_name", "")) or None)
        if call.name == "transfer_to_agent"
        else Step("tool_call", actor, call.name, call.args)
        for actor, call in calls
    ]
