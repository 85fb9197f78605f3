"""How a run ended: with an answer, an error or a pause."""

from otel_trajeval.dialects import conversation, quirks
from otel_trajeval.dialects.calls import Agent, ModelCall, ToolCall, by_order
from otel_trajeval.dialects.failures import error_of, is_interrupted
from otel_trajeval.dialects.frameworks.langchain import STRUCTURED_RESULT
from otel_trajeval.dialects.model_calls import asked_for_tools, stopped_by_itself
from otel_trajeval.dialects.tree import Node
from otel_trajeval.model import Doubt, Gap, Trajectory
from otel_trajeval.model.trajectory import DETAIL_GAPS


def read_ending(
    run: Trajectory, last: Node, agents: list[Agent], models: list[ModelCall], calls: list[ToolCall]
) -> None:
    """Sets `failed`, `paused` and `final_answer`. `calls` are in time order."""
    last_model = next((model for model in reversed(models) if not model.is_aside), None)
    spoke_last = last_model if last_model and last in last_model.nodes else None
    ending = conversation.plain_reply(spoke_last) or conversation.outer_ending(last)
    answer = ending.text if ending and ending.role == "assistant" and not ending.requests else None

    # Some frameworks mark the root OK after a crash, so an unanswered failure of the last model call counts too.
    run.failed = _top_failed(last) or (last_model is not None and last_model.error is not None and answer is None)
    trailing = [call for call in calls if last_model is None or call.order > last_model.order]
    for call in trailing:
        if call.node is None and ending and ending.result and call.call_id and ending.result.id == call.call_id:
            # The framework itself answers a request that carries structured output. Else a tool may have.
            answer = ending.result.text
            if (answer or "").startswith(STRUCTURED_RESULT):
                call.state = "plumbing"
            elif call.state == "waiting":
                call.state, call.output, call.doubt = "ran", answer, Doubt.MAY_NOT_HAVE_RUN
        elif call.node is None and call.state == "waiting" and last_model and _answered_anyway(last_model):
            call.doubt = Doubt.MAY_HAVE_RUN
        elif _may_be_pause(call) and answer is None and not run.failed:
            call.state, call.doubt = "waiting", Doubt.MAY_HAVE_RUN

    interrupted = answer is None and any(is_interrupted(node.span) for node in last.lineage())
    if not run.failed and all(gap in DETAIL_GAPS or gap == Gap.UNANSWERED_REQUEST for gap in run.gaps):
        run.paused = interrupted or _awaits_answer(trailing)
    if not run.failed and not run.paused:
        run.final_answer = answer or conversation.spoken_answer(models, calls)
    if not interrupted and _has_unseen_calls(agents, models, calls):
        run.gaps.append(Gap.TOOL_CALLS)


def _top_failed(last: Node) -> bool:
    """The root, or the outermost agent around the last thing that happened."""
    lineage = last.lineage()
    top_agent = next((node for node in lineage if node.role == "agent"), lineage[0])
    return any(node.role != "tool" and error_of(node.span) for node in (lineage[0], top_agent))


def _answered_anyway(model: ModelCall) -> bool:
    """A provider runs its own tools within one reply, and may show the call without its result."""
    return bool(model.output) and bool(model.output[-1].text) and stopped_by_itself(model.nodes)


def _may_be_pause(call: ToolCall) -> bool:
    if call.node is None or call.state != "ran" or call.is_handoff or call.error or call.args is None:
        return False
    return quirks.pauses_inside_tool_span(call.node.span) and call.node.first(call.node.keys.result) is None


def _awaits_answer(trailing: list[ToolCall]) -> bool:
    decided = {(call.call_id, call.name) for call in trailing if call.state != "waiting" and call.call_id}
    return any(call.state == "waiting" and (call.call_id, call.name) not in decided for call in trailing)


def _has_unseen_calls(agents: list[Agent], models: list[ModelCall], calls: list[ToolCall]) -> bool:
    """Whether a model whose reply is hidden asked for tools, and no span shows what followed."""
    hidden = {model for model in models if not model.output and model.error is None and asked_for_tools(model.nodes)}
    if not hidden:
        return False
    happenings: list[Agent | ModelCall | ToolCall] = [*agents, *models, *calls]
    asking: set[Agent | None] = set()
    for happening in sorted(happenings, key=by_order):
        if isinstance(happening, ToolCall):
            asking.discard(happening.agent)
        elif isinstance(happening, Agent):
            asking.discard(happening.parent)
        elif happening.agent in asking:
            return True
        elif happening in hidden:
            asking.add(happening.agent)
    return bool(asking)
