"""ATIF, the trajectory format of Harbor."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import UNSET, Struct

from otel_trajeval.dialects.calls import ToolCall
from otel_trajeval.dialects.definitions import schemas_in
from otel_trajeval.dialects.frameworks import FRAMEWORKS
from otel_trajeval.dialects.messages import Message, Result, read_messages
from otel_trajeval.dialects.requests import record_result
from otel_trajeval.dialects.steps import message_step, tool_step
from otel_trajeval.dialects.values import parsed_arguments
from otel_trajeval.documents import Document
from otel_trajeval.model import Doubt, Gap, Step, Trajectory
from otel_trajeval.otlp import Undecodable
from otel_trajeval.recorded.formats.spans import convert, nanoseconds

NAME = "ATIF"
_Content = str | list[dict[str, Any]] | None


class _Call(Struct):
    function_name: str
    tool_call_id: str | None = None
    arguments: Any = None


class _Reference(Struct):
    trajectory_id: str | None = None


class _Result(Struct):
    source_call_id: str | None = None
    content: _Content = None
    subagent_trajectory_ref: list[_Reference] | None = None
    extra: dict[str, Any] | None = None


class _Observation(Struct):
    results: list[_Result] = []


class _Metrics(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None


class _Totals(Struct):
    total_prompt_tokens: int | None = None
    total_completion_tokens: int | None = None


class _Step(Struct):
    source: Literal["system", "user", "agent"]
    message: _Content = None
    timestamp: str | None = None
    model_name: str | None = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None
    is_copied_context: bool | None = None
    llm_call_count: int | None = None
    extra: dict[str, Any] | None = None


class _Agent(Struct):
    name: str
    version: str | None = None
    model_name: str | None = None
    tool_definitions: list[Any] | None = None


class _Trajectory(Struct):
    agent: _Agent
    steps: list[_Step]
    trajectory_id: str | None = None
    final_metrics: _Totals | None = None
    continued_trajectory_ref: str | None = None
    subagent_trajectories: "list[_Trajectory] | None" = None


def recognises(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    first = data["steps"][0] if isinstance(data.get("steps"), list) and data["steps"] else None
    return str(data.get("schema_version")).startswith("ATIF") or (
        isinstance(first, dict) and first.keys() >= {"step_id", "source"}
    )


def read(document: Document) -> Iterator[Trajectory]:
    version = str(document.data.get("schema_version", "ATIF-v1"))
    if version.partition(".")[0] != "ATIF-v1":
        raise Undecodable(f"{version[:40]} is not read; ATIF-v1 is, in all its minor versions")
    recorded = convert(document.data, _Trajectory, "ATIF trajectory")
    run = _run(recorded)
    run.service, run.service_version = recorded.agent.name, recorded.agent.version
    _total(run, recorded.final_metrics or _Totals())
    calls = [step for step in run.steps if step.kind == "tool_call"]
    lacks = {
        Gap.ARGUMENTS: any(call.args is None for call in calls),
        Gap.RESULTS: any(call.output is None and call.error is None for call in calls),
        Gap.MESSAGES: run.query is None,
    }
    run.gaps = [*dict.fromkeys(run.gaps), *(gap for gap, lacking in lacks.items() if lacking)]
    yield run


def _run(recorded: _Trajectory) -> Trajectory:
    run = Trajectory(steps=[], gaps=[Gap.CUT] if recorded.continued_trajectory_ref else [])
    unplaced = {
        child.trajectory_id or number: child for number, child in enumerate(recorded.subagent_trajectories or ())
    }
    for step in recorded.steps:
        text = _text(step.message, run)
        results = step.observation.results if step.observation else []
        added: list[Step] = []
        if step.source == "system":
            run.instructions += filter(None, [text])
        elif step.source == "agent":
            added = [*_model_call(step, text, recorded.agent), *_calls(step, results, recorded.agent, run)]
            run.final_answer = None if results else text
        elif run.steps:
            added, run.final_answer = [message_step(Message("user", text))], None
        elif text:
            run.history += [message_step(Message("user", run.query))] if run.query else []
            run.query = text
        for each in added:
            each.start = each.end = nanoseconds(step.timestamp) / 1e9 or None
        if step.is_copied_context:
            run.history += added
            continue
        run.steps += added
        for result in results:
            for reference in result.subagent_trajectory_ref or ():
                call = next((each for each in added if each.call_id and each.call_id == result.source_call_id), None)
                _delegate(run, recorded.agent, call, unplaced.pop(reference.trajectory_id or "", None))
    for child in unplaced.values():
        _delegate(run, recorded.agent, None, child)
    return run


def _text(content: _Content, run: Trajectory) -> str | None:
    [message, *more] = read_messages({"role": "user", "content": content})
    if more or message.unread or message.requests or message.result:
        run.gaps.append(Gap.UNREAD_PART)
    return message.text


def _model_call(step: _Step, text: str | None, agent: _Agent) -> Iterator[Step]:
    if step.llm_call_count != 0:
        model, used = step.model_name or agent.model_name, step.metrics or _Metrics()
        call = Step("llm_call", agent.name, model, output=text, model=model)
        call.input_tokens, call.output_tokens = used.prompt_tokens, used.completion_tokens
        call.tokens = (used.prompt_tokens or 0) + (used.completion_tokens or 0)
        call.cached_tokens = used.cached_tokens or UNSET
        yield call


def _calls(step: _Step, results: list[_Result], agent: _Agent, run: Trajectory) -> Iterator[Step]:
    calls = step.tool_calls or []
    ids = {call.tool_call_id for call in calls} - {None}
    # A terminal agent sends several commands, and sees one screen for them all.
    shared = [result for result in results if result.source_call_id not in ids]
    if any(result.source_call_id or not calls for result in shared if not result.subagent_trajectory_ref):
        run.gaps.append(Gap.UNEXPLAINED_RESULT)
    shared = [result for result in shared if not result.source_call_id]
    schemas = schemas_in(agent.tool_definitions) if calls else {}
    for asked in calls:
        args = parsed_arguments(asked.arguments)
        call = ToolCall(
            None, (), 0, 0, asked.function_name, args if isinstance(args, dict) else None, asked.tool_call_id
        )
        own = [result for result in results if asked.tool_call_id and result.source_call_id == asked.tool_call_id]
        if seen := own or shared:
            texts = [text for result in seen if (text := _text(result.content, run)) is not None]
            notes = [result.extra or {} for result in own] + [step.extra or {}] * (len(calls) == 1)
            failed = any(note.get(key) is True for note in notes for key in ("is_error", "tool_result_is_error"))
            is_its_own = own or asked is calls[-1]
            record_result(
                call, Result(None, None, "\n".join(texts) if texts and is_its_own else None, failed), FRAMEWORKS
            )
        else:
            call.doubt = Doubt.MAY_NOT_HAVE_RUN
        made = tool_step(call)
        made.actor, made.schema = agent.name, schemas.get(made.name) if made.args is not None else None
        yield made


def _delegate(run: Trajectory, agent: _Agent, call: Step | None, child: _Trajectory | None) -> None:
    """A sub-agent that is kept in another file is a gap."""
    if child is None:
        run.gaps.append(Gap.SUB_AGENT)
        if call and call.kind == "tool_call":
            call.doubt = Doubt.MAY_BE_HANDOFF
        return
    if call and call.kind == "tool_call":
        call.kind, call.via, call.name, call.schema = "handoff", call.name, child.agent.name, None
    else:
        run.steps.append(Step("handoff", agent.name, child.agent.name))
    inner = _run(child)
    # What it was told came from its caller, and not from the user.
    run.steps += [step for step in inner.steps if step.kind != "user_message"]
    run.instructions += inner.instructions
    run.gaps += inner.gaps


def _total(run: Trajectory, totals: _Totals) -> None:
    models = [step for step in run.steps if step.kind == "llm_call"]
    if totals.total_prompt_tokens is None and any(step.input_tokens is None for step in models):
        run.gaps.append(Gap.TOKENS)
    read = max(totals.total_prompt_tokens or 0, sum(step.input_tokens or 0 for step in models))
    written = max(totals.total_completion_tokens or 0, sum(step.output_tokens or 0 for step in models))
    if read or written:
        run.input_tokens, run.output_tokens, run.total_tokens = read, written, read + written
    if len(times := {step.start for step in run.steps if step.start}) > 1:
        run.total_latency_ms = round((max(times) - min(times)) * 1000, 3)
