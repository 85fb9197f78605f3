"""OpenAI-style chat messages: a bare list, or an object with `messages`. The whole list is one run."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from otel_trajeval.documents import Document
from otel_trajeval.goldens.formats.foreign import Tolerant, expecting, has_any, name_from_file, starts_with_any
from otel_trajeval.goldens.golden import Golden
from otel_trajeval.model import InputError, Step


class _Function(Struct):
    name: str | None = None
    arguments: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.arguments, str):
            try:
                self.arguments = msgspec.json.decode(self.arguments or "{}")
            except (msgspec.DecodeError, RecursionError) as error:
                raise ValueError(f"arguments: {error}") from None
        if not isinstance(self.arguments, dict | None):
            raise ValueError("arguments must be a JSON object")


class _Call(Struct):
    function: _Function
    id: str | None = None

    def __post_init__(self) -> None:
        if not self.function.name:
            raise ValueError("the function needs a name")


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[_Part] = ""
    tool_calls: list[_Call] = []
    function_call: _Function | None = None  # the older spelling
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        return self.content if isinstance(self.content, str) else "".join(part.text for part in self.content)


class _Chat(Struct):
    messages: list[_Message]
    id: str | None = None
    task_id: str | None = None
    success_criteria: str | None = None
    category: str | None = None


def recognises(data: Any) -> bool:
    return has_any(data, "messages") or starts_with_any(data, "role")


def read(document: Document) -> list[Golden]:
    is_bare = isinstance(document.data, list)
    listed = document.data if is_bare else document.data["messages"]
    for message in listed if isinstance(listed, list) else ():
        if isinstance(message, dict) and message.get("content") is None:
            message.pop("content", None)
    checker = Tolerant(document)
    chat = _Chat(checker.require(list[_Message])) if is_bare else checker.require(_Chat)
    replies = [message for message in chat.messages if message.role == "assistant"]
    if not replies:
        raise InputError(document.problem((), "no message is the assistant's, so there is no path to expect"))
    steps = _steps(chat.messages)
    golden = Golden(
        task_id=chat.task_id or chat.id or name_from_file(document),
        query=next((message.text for message in chat.messages if message.role == "user"), None),
        final_answer=replies[-1].text or None,
        steps=steps,
        expect=expecting(steps),
        success_criteria=chat.success_criteria,
        slice=chat.category,
    )
    return [golden]


def _steps(messages: list[_Message]) -> list[Step]:
    steps: list[Step] = []
    for message in messages:
        older = [_Call(message.function_call)] if message.function_call and message.function_call.name else []
        for call in message.tool_calls + older:
            steps.append(Step("tool_call", None, call.function.name, call.function.arguments, call_id=call.id))
        if message.role in ("tool", "function"):
            waiting = (step for step in steps if step.output is None and step.call_id == message.tool_call_id)
            if answered := next(waiting, None):
                answered.output = message.text
    return steps
