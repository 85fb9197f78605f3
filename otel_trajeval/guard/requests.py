"""Reads a question that comes with its whole run, as one over HTTP does."""

import difflib
import hashlib
import secrets
import time
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from otel_trajeval.checks.denials import with_denials
from otel_trajeval.checks.selection import CheckSet
from otel_trajeval.dialects.transcripts import is_transcript, read_transcript
from otel_trajeval.dialects.values import as_name
from otel_trajeval.documents import Checker, Document
from otel_trajeval.documents.trajectories import read_trajectory
from otel_trajeval.guard.engine import Question, as_open_call
from otel_trajeval.model import Doubt, Gap, InputError, Step, Trajectory
from otel_trajeval.model.content import canonical

_OF_A_MODEL_REQUEST = ("conversation", "service_tier", "servicetier")


class _Call(Struct):
    name: Annotated[str, Meta(min_length=1)]
    actor: str | None = None
    args: dict[str, Any] = {}
    id: str | None = None
    kind: Literal["tool_call", "handoff"] = "tool_call"
    idempotency_key: str | None = None
    authorisation: Literal["allow", "deny"] | None = None
    tenant: str | None = None


class _Request(Struct):
    run: Any
    call: _Call


class _Context(Struct):
    """What may stand beside a list of messages, where a slip would quietly choose another part of the policy."""

    trace_id: str = ""
    service: str | None = None
    service_version: str | None = None
    tenant: str | None = None
    conversation_id: str | None = None
    environment: str | None = None


def read_question(body: bytes, checks: CheckSet) -> Question:
    """Raises `InputError`."""
    try:
        document = Document("request", msgspec.json.decode(body))
        request = Checker(document).require(_Request)
        if document.data["call"].get("args", {}) is None:  # it would be read as a call with no arguments
            raise InputError(document.problem(("call", "args"), "expected an object, got null"))
        call = request.call
        run = read_earlier_steps(Document("request", request.run, place=("run",)), call.actor)
        arguments = canonical(call.args)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"request: not JSON: {error}") from None
    except RecursionError:
        raise InputError("request: it is nested too deeply") from None
    step = Step(call.kind, call.actor, call.name, call.args, call_id=call.id)
    step.idempotency_key, step.authorisation, step.tenant = call.idempotency_key, call.authorisation, call.tenant
    if denials := checks.policy.for_service(run.service).denials:
        run = with_denials(run, denials)
    asked = replace(
        run,
        trace_id=run.trace_id or secrets.token_hex(16),
        steps=_ending_with(step, run.steps),
        final_answer=None,
        paused=False,
        gaps=[gap for gap in run.gaps if gap != Gap.ANSWER],
    )
    # A client sends a request again when the answer is lost.
    identity = repr((run.trace_id, call.id, call.name, arguments, len(run.steps))).encode()
    name = hashlib.sha256(identity).hexdigest()[:16] if run.trace_id and call.id else secrets.token_hex(8)
    return Question(asked, name, bool(run.trace_id), is_followed=False)


def read_earlier_steps(document: Document, agent: str | None) -> Trajectory:
    """From a trajectory or chat messages. Raises `InputError`."""
    data = document.data
    if isinstance(data, dict) and "steps" in data:
        if data["steps"] is None:
            raise InputError(document.problem(("steps",), "expected a list, got null"))
        return read_trajectory(document, Trajectory, omitted_args={})
    messages = data.get("messages") if isinstance(data, dict) else data
    if is_transcript(data) and (not isinstance(messages, list) or all(isinstance(item, dict) for item in messages)):
        run = read_transcript(data, agent=agent).run
    elif messages == []:
        run = Trajectory(steps=[])
    else:
        raise InputError(document.problem((), "expected a list of chat messages, or a trajectory with `steps`"))
    if isinstance(data, dict):
        beside = {key: value for key, value in data.items() if _is_meant_as_context(key)}
        context = Checker(replace(document, data=beside)).require(_Context)
        run.trace_id, run.service_version = context.trace_id, context.service_version
        run.service, run.tenant = as_name(context.service), as_name(context.tenant)
        run.conversation_id = as_name(context.conversation_id)
        run.environment = context.environment or msgspec.UNSET
    return run


def _is_meant_as_context(key: object) -> bool:
    """The messages may come within a whole request to a model, so other keys are let be."""
    name = str(key).lower()
    if name in _OF_A_MODEL_REQUEST:
        return False
    return name in ("env", "service_name") or bool(difflib.get_close_matches(name, _Context.__struct_fields__, 1, 0.8))


def _ending_with(call: Step, steps: list[Step]) -> list[Step]:
    """The model's last message may hold the call itself. The requests before it there are taken to be under way."""
    spoke = max((index for index, step in enumerate(steps) if step.kind == "llm_call"), default=-1)
    waiting = [
        index
        for index, step in enumerate(steps)
        if index > spoke and step.doubt == Doubt.MAY_HAVE_RUN and step.output is None and step.error is None
    ]
    alike = [index for index in waiting if steps[index].name == call.name]
    own = [index for index in alike if call.call_id and steps[index].call_id == call.call_id]
    own = own or [index for index in alike if canonical(steps[index].args) == canonical(call.args)]
    if own:
        call = replace(call, actor=call.actor or steps[own[0]].actor)
    dropped = {index for index in waiting if own and index >= own[0]}
    under_way = set(waiting)
    return [
        *(
            as_open_call(step, step.start) if index in under_way else step
            for index, step in enumerate(steps)
            if index not in dropped
        ),
        as_open_call(call, time.time()),
    ]
