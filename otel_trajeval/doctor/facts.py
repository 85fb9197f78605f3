"""What a run can show, and how any program can be made to show it."""

from collections.abc import Callable

from msgspec import Struct

from otel_trajeval.model import Gap, Step, Trajectory


class Fact(Struct, frozen=True):
    title: str
    is_shown: Callable[[Trajectory], bool | None]  # None when the run had no occasion to show it
    remedy: str
    is_expected: bool = True  # False for what only some applications have


def _calls(run: Trajectory) -> list[Step]:
    return [step for step in run.steps if step.kind == "tool_call"]


def _of_calls(gap: Gap) -> Callable[[Trajectory], bool | None]:
    return lambda run: gap not in run.gaps if _calls(run) else None


def _on_a_call(field: str) -> Callable[[Trajectory], bool | None]:
    return lambda run: any(getattr(call, field) for call in _calls(run)) if _calls(run) else None


def _has_no_missing_span(run: Trajectory) -> bool:
    return not set(run.structural_gaps) - {Gap.TOOL_CALLS, Gap.UNKNOWN_SPANS}


_CONTENT = (
    "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY. By hand, set gen_ai.tool.call.arguments and "
    "gen_ai.tool.call.result on tool spans, and gen_ai.input.messages and gen_ai.output.messages on model spans."
)

FACTS = {
    "whole": Fact(
        "whole traces",
        _has_no_missing_span,
        "Export from every service in the trace, set OTEL_TRACES_SAMPLER=always_on, and call the tracer provider's "
        "shutdown() before the program exits.",
    ),
    "tool_calls": Fact(
        "tool calls",
        lambda run: False if {Gap.TOOL_CALLS, Gap.UNKNOWN_SPANS} & set(run.gaps) else True if _calls(run) else None,
        "Tools may have run, and no span that we know shows the calls. Give each a span with "
        "gen_ai.operation.name=execute_tool and gen_ai.tool.name.",
    ),
    "actors": Fact(
        "agent names",
        _of_calls(Gap.ACTORS),
        "Name each agent, or run it inside a span with gen_ai.operation.name=invoke_agent and gen_ai.agent.name.",
    ),
    "arguments": Fact("tool arguments", _of_calls(Gap.ARGUMENTS), _CONTENT),
    "results": Fact("tool results", _of_calls(Gap.RESULTS), _CONTENT),
    "messages": Fact("messages", lambda run: Gap.MESSAGES not in run.gaps, _CONTENT),
    "history": Fact(
        "earlier turns",
        lambda run: None if Gap.MESSAGES in run.gaps else Gap.HISTORY not in run.gaps,
        "Set OTEL_ATTRIBUTE_COUNT_LIMIT=10000, and send the model the whole chat, not a previous_response_id.",
    ),
    "tokens": Fact(
        "token counts",
        lambda run: run.total_tokens is not None and Gap.TOKENS not in run.gaps,
        "Instrument the model's client too, and when streaming pass stream_options={'include_usage': True}. By hand, "
        "set gen_ai.usage.input_tokens and gen_ai.usage.output_tokens on model spans.",
    ),
    "service": Fact(
        "service name",
        lambda run: bool(run.service) and not str(run.service).startswith("unknown_service"),
        "Set OTEL_SERVICE_NAME=<name>.",
    ),
    "version": Fact(
        "service version",
        lambda run: bool(run.service_version),
        "To compare releases, set OTEL_RESOURCE_ATTRIBUTES=service.version=<version>.",
    ),
    "conversation": Fact(
        "conversation id",
        lambda run: run.conversation_id is not None,
        "Set trajeval.conversation.id on any span.",
        False,
    ),
    "schemas": Fact(
        "tool schemas",
        _on_a_call("schema"),
        "Set gen_ai.tool.definitions on model spans, or give the tool a `schema` in the policy.",
        False,
    ),
    "task": Fact("task id", lambda run: run.task_id is not None, "Set trajeval.task.id on any span.", False),
    "state": Fact("final state", lambda run: run.state is not None, "Set trajeval.state on any span, as JSON.", False),
    "tenant": Fact("tenant", lambda run: run.tenant is not None, "Set trajeval.tenant.id on any span.", False),
    "authorisation": Fact(
        "authorisations",
        _on_a_call("authorisation"),
        "Set trajeval.authorisation on each tool's span, to allow or deny.",
        False,
    ),
    "approvals": Fact(
        "approvals",
        lambda run: any(step.decision for step in run.steps) or None,
        "Set trajeval.approval.decision on the tool's span, to granted or denied.",
        False,
    ),
}
