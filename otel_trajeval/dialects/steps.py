"""Writes agents, calls and messages as steps."""

from msgspec import UNSET

from otel_trajeval.dialects.calls import Agent, ModelCall, ToolCall
from otel_trajeval.dialects.definitions import schema_of
from otel_trajeval.dialects.failures import error_of
from otel_trajeval.dialects.messages import Message
from otel_trajeval.model import Step
from otel_trajeval.model.evidence import STOPPED
from otel_trajeval.model.trajectory import StepKind


def timed(step: Step, start: int, end: int) -> Step:
    if start:
        step.start, step.end, step.latency_ms = start / 1e9, end / 1e9, max(end - start, 0) // 1000 / 1000
    return step


def agent_step(agent: Agent) -> Step:
    step = Step("agent_invoke", agent.name, agent.name)
    if agent.node:
        step.span_id, step.error = agent.node.span.span_id.hex(), error_of(agent.node.span)
    return timed(step, agent.order[0], agent.end)


def model_step(call: ModelCall) -> Step:
    span = call.nodes[0].span
    step = Step(
        "llm_call",
        call.agent.name if call.agent else None,
        call.model or span.name,
        output=call.output[-1].text if call.output else None,
        error=call.error,
        tokens=(call.input_tokens or 0) + (call.output_tokens or 0),
        span_id=span.span_id.hex(),
        model=call.model,
        input_tokens=call.input_tokens,
        output_tokens=call.output_tokens,
        cached_tokens=call.usage.cached or UNSET,
        cache_write_tokens=call.usage.cache_write or UNSET,
        reasoning_tokens=call.usage.reasoning or UNSET,
    )
    return timed(step, span.start, span.end)


def tool_step(call: ToolCall) -> Step:
    kind: StepKind = "approval" if call.state != "ran" else "handoff" if call.is_handoff else "tool_call"
    step = Step(
        kind,
        call.agent.name if call.agent else None,
        call.name,
        call.args,
        call.output,
        (STOPPED if call.is_stopped else "denied") if call.state == "denied" else call.error,
        span_id=call.node.span.span_id.hex() if call.node else None,
        call_id=call.call_id,
        doubt=call.doubt,
    )
    if call.is_cut:
        step.is_cut = True
    # Only when it adds to the text, which the checks read too.
    if (
        kind == "tool_call"
        and call.error
        and call.error_type
        and not call.error.startswith(call.error_type.rpartition(".")[2])
    ):
        step.error_type = call.error_type
    if call.state == "denied":
        step.decision = "denied"
    elif kind == "tool_call":
        step.schema = schema_of(call)
    elif kind == "handoff":
        step.name, step.via, step.doubt = call.target, call.name, None
    return timed(step, call.start, call.end)


def message_step(message: Message) -> Step:
    if message.role == "user":
        return Step("user_message", "user", "user", output=message.text)
    return Step("llm_call", None, None, output=message.text)
