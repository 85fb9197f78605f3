"""A chat transcript, read as a run is. The whole of it is one task."""

from typing import Any

from msgspec import UNSET, Struct

from otel_trajeval.dialects.transcripts import is_transcript, read_transcript
from otel_trajeval.documents import Document
from otel_trajeval.goldens.formats.foreign import LenientChecker, expecting, has_any, name_from_file
from otel_trajeval.goldens.golden import Golden
from otel_trajeval.model import InputError, Step, Trajectory


class _Labels(Struct):
    id: str | None = None
    task_id: str | None = None
    success_criteria: str | None = None
    category: str | None = None


def recognises(data: Any) -> bool:
    is_other = isinstance(data, dict) and data.keys() & {"steps", "expected_tools", "expected_trajectory"}
    return has_any(data, "messages") or (is_transcript(data) and not is_other)


def read(document: Document) -> list[Golden]:
    labels = _Labels() if isinstance(document.data, list) else LenientChecker(document).require(_Labels)
    if not is_transcript(document.data):
        raise InputError(document.problem(("messages",), "expected a list of messages, each with a role"))
    run, unread = read_transcript(document.data)
    if unread:
        raise InputError(*(document.problem(place, problem) for place, problem in unread))
    if not any(step.kind == "llm_call" for step in run.steps):
        raise InputError(document.problem((), "no message is the assistant's, so there is no path to expect"))
    steps = _calls(run)
    if any(step.name is None for step in steps):
        raise InputError(document.problem((), "a result answers no call"))
    later = [step.output for step in run.steps if step.kind == "user_message" and step.output]
    golden = Golden(
        task_id=labels.task_id or labels.id or name_from_file(document),
        query=run.query,
        final_answer=run.final_answer,
        steps=steps,
        expect=expecting(steps),
        success_criteria=labels.success_criteria,
        slice=labels.category,
        turns=[run.query, *later] if run.query and later else UNSET,
    )
    return [golden]


def _calls(run: Trajectory) -> list[Step]:
    """The calls of one reply have no order, so they share their times: the reply's number, and half a second more."""
    calls, reply = [], 0
    for step in run.steps:
        reply += step.kind == "llm_call"
        # A golden says what to ask for, so a call counts with no result.
        if step.kind in ("tool_call", "handoff") or step.doubt:
            call = Step("handoff" if step.kind == "handoff" else "tool_call", None, step.name, step.args, step.output)
            call.error, call.via, call.call_id = step.error, step.via, step.call_id
            call.start, call.end = float(reply), reply + 0.5
            calls.append(call)
    return calls
