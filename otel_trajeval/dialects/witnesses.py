"""Reconciles a run's witnesses. A call that only a later one shows is a call, and one that shows more is a gap."""

from otel_trajeval.dialects.calls import Agent, ModelCall, ToolCall
from otel_trajeval.dialects.content import last_output, output_value
from otel_trajeval.dialects.evidence import EvidenceNames
from otel_trajeval.dialects.failures import error_of, is_interrupted
from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.frameworks.langchain import continues_graph
from otel_trajeval.dialects.length_limits import LengthLimit, recorded
from otel_trajeval.dialects.model_calls import asked_for_tools, input_of
from otel_trajeval.dialects.replays import Replays
from otel_trajeval.dialects.timelines import Timeline, Timelines
from otel_trajeval.dialects.tree import Node
from otel_trajeval.dialects.usage import usage_of
from otel_trajeval.dialects.values import as_count
from otel_trajeval.dialects.vocabularies.genai import GENAI
from otel_trajeval.model import Gap
from otel_trajeval.model.content import as_text


def reconcile(
    nodes: list[Node],
    agents: list[Agent],
    models: list[ModelCall],
    calls: list[ToolCall],
    frameworks: list[Framework],
    names: EvidenceNames,
    limit: LengthLimit,
) -> tuple[list[ToolCall], list[Gap]]:
    """The calls that no span or reply shows, and the gaps."""
    timelines = Timelines(agents, models, calls)
    replays = Replays(timelines, calls, frameworks)
    traces_models = any(framework.traces_models for framework in frameworks)
    unspent = {} if any(each.totals_span_turns for each in frameworks) else _unspent_tokens(agents, models)
    gaps: list[Gap] = []
    is_paused: bool | None = None
    for timeline in timelines.of.values():
        agent = timeline.agent
        if agent and agent.in_guardrail:
            continue
        if timeline.models:
            first = timeline.models[0]
            known = len(replays.gaps)
            replays.read_opening(timeline, first is models[0])
            # Other emitters may give an agent the counts of its last step alone.
            has_every_model = traces_models and agent is not None and unspent.get(agent) is False
            if len(replays.gaps) > known and (has_every_model or continues_graph(first.nodes[-1].lineage()[0])):
                del replays.gaps[known:]
            replays.read_inputs(timeline)
            if limit.is_seen and _may_hide_steps(timeline, timelines, limit):
                gaps.append(Gap.CUT_VALUES)
        lost = None
        if _went_on_unanswered(timeline):
            lost = Gap.UNANSWERED_REQUEST
        elif agent and (models or traces_models) and unspent.get(agent):
            lost = Gap.MODEL_CALLS
        elif agent and agent.node and timeline.models:
            lost = None if agent in unspent else _lost_ending(timeline, timelines, names)
        elif agent and agent.node:
            # An agent may be plain code that calls tools or other agents, unless its framework always has a model.
            has_spans = any(call.node for call in timeline.calls)
            needs_model = traces_models if has_spans else not timeline.children and bool(models or traces_models)
            if needs_model and timelines.has_room(timeline, agent.node.start, agent.end):
                lost = None if _stopped_early(agent.node) else Gap.MODEL_CALLS
        elif agent and agent.via and agent.via.node and timeline.models:
            lost = _lost_reply(timeline, timelines, agent.via.node, names)
        elif timeline.models and timeline.models[-1] is models[-1]:
            lost = _lost_reply(timeline, timelines, models[-1].nodes[-1].lineage()[0], names)
        if lost and is_paused is None:
            is_paused = any(is_interrupted(node.span) for node in nodes)
        if lost and not is_paused:
            gaps.append(lost)
        if lost or not timeline.models or (not timeline.calls and not timeline.models[-1].output):
            replays.read_agent_span(timeline)
    return replays.recovered, replays.gaps + gaps


def dropped_evidence(nodes: list[Node], calls: list[ToolCall], names: EvidenceNames) -> bool:
    """Whether an attribute that a span dropped, or a span that a call lacks, could have changed a verdict.

    Long chats and long documents push model and retrieval spans past the limit all day, and have other witnesses.
    """
    dropping = [node for node in nodes if node.span.lost_content and node.role not in ("model", "retrieval")]
    parents = {node.parent for node in nodes} if dropping else set()
    for node in dropping:
        has_no_kind = node.keys is GENAI and not node.span.has("gen_ai.operation.name")
        may_be_work = node.role != "other" or names.has_own or (has_no_kind and node not in parents)
        if node.role == "tool" or (node.span.lost_attributes and may_be_work):
            return True
    if not any(call.node is None and call.state == "ran" and not call.is_handoff and not call.error for call in calls):
        return False
    return any(call.node is not None and call.node.span.has_any(names.of_calls) for call in calls)


def _unspent_tokens(agents: list[Agent], models: list[ModelCall]) -> dict[Agent, bool]:
    """For each agent whose span has totals that settle it: whether they exceed those of the model calls beneath it."""
    own: dict[Agent | None, tuple[int, int]] = {}
    for model in models:
        if model.error is None and model.input_tokens is None:
            return {}
        read, written = own.get(model.agent, (0, 0))
        own[model.agent] = (read + (model.input_tokens or 0), written + (model.output_tokens or 0))
    beneath, found = dict(own), {}
    for agent in reversed(agents):  # children first
        read, written = beneath.get(agent, (0, 0))
        above = beneath.get(agent.parent, (0, 0))
        beneath[agent.parent] = (above[0] + read, above[1] + written)
        total = _totals(agent.node) if agent.node else None
        # Both counts, because emitters differ in whether input includes cached tokens, and output reasoning.
        if total is not None and total[0] > read and total[1] > written:
            found[agent] = True
        elif total is not None and total in (own.get(agent), (read, written)):
            found[agent] = False
    return found


def _totals(node: Node) -> tuple[int, int] | None:
    usage = usage_of(node)
    read, written = usage.input, usage.output
    if read is None:
        read = as_count(node.first(node.keys.agent_input_tokens))
        written = as_count(node.first(node.keys.agent_output_tokens)) if read else None
    return (read, written) if read and written else None


def _went_on_unanswered(timeline: Timeline) -> bool:
    """Its last request is no pause if the agent went on to a call that some other reply asked for."""
    trailing = [call for call in timeline.calls if call.order > timeline.models[-1].order] if timeline.models else []
    if not any(call.node is None and call.state == "waiting" for call in trailing):
        return False
    unasked = [call for call in trailing if call.node and call.asked_by is None]
    return any(call.state in ("ran", "plumbing") and not call.is_handoff for call in unasked)


def _lost_ending(timeline: Timeline, timelines: Timelines, names: EvidenceNames) -> Gap | None:
    """An agent ends with a model's reply. Otherwise its span must end at once, or say why it stopped."""
    agent = timeline.agent
    assert agent is not None and agent.node is not None
    node = agent.node
    model = timeline.models[-1]
    trailing = [call for call in timeline.calls if call.order > model.order]
    if not trailing or any(call.state in ("plumbing", "denied") for call in trailing):
        return None
    # An agent that calls tools in plain text shows no request for any of them.
    asks_in_text = any(call.node and not call.asked_by and call.order < model.order for call in timeline.calls)
    if not (any(message.requests for message in model.output) or asked_for_tools(model.nodes) or asks_in_text):
        return None
    if not timeline.children and any(call.started_agent for call in trailing):
        return None  # it handed its place to another
    ended = max([model.nodes[-1].span.end, *[call.end for call in trailing], *[one.end for one in timeline.children]])
    if not timelines.lingers(timeline, ended, agent.end) or _stopped_early(node) or _ends_with_result(node, trailing):
        return None
    if waiting := [call for call in trailing if call.state == "waiting"]:
        return None if any(call.name in names.gated_tools for call in waiting) else Gap.UNANSWERED_REQUEST
    return Gap.MODEL_CALLS


def _lost_reply(timeline: Timeline, timelines: Timelines, root: Node, names: EvidenceNames) -> Gap | None:
    """Where an agent has no span, the one around it may outlast a request, or hold a reply that no model call gave."""
    model = timeline.models[-1]
    trailing = [call for call in timeline.calls if call.order > model.order]
    if not trailing or any(call.state == "plumbing" for call in trailing):
        return None
    ended = max([model.nodes[-1].span.end, *[call.end for call in trailing]])
    if root.role not in ("other", "tool") or not timelines.has_room(timeline, ended, root.span.end):
        return None
    # A request for a tool that the policy does not name may only carry structured output.
    unanswered = {call.name for call in trailing if call.node is None and call.state == "waiting"}
    if not unanswered.isdisjoint(names.tools) and unanswered.isdisjoint(names.gated_tools):
        return Gap.UNANSWERED_REQUEST
    if not timelines.lingers(timeline, ended, root.span.end):
        return None
    said = last_output(root, output_value(root))
    is_reply = bool(said) and said[-1].role == "assistant" and bool(said[-1].text) and not said[-1].requests
    return Gap.MODEL_CALLS if is_reply and not _ends_with_result(root, trailing) else None


def _may_hide_steps(timeline: Timeline, timelines: Timelines, limit: LengthLimit) -> bool:
    """With its last input cut, only the clock can say that an agent lost no step."""
    first, last = timeline.models[0], timeline.models[-1]
    if not limit.cut(recorded(last.nodes[0], last.nodes[0].keys.input)) or input_of(last):
        return False
    start = first.order[0] if input_of(first) else timelines.start_of(timeline)
    return timelines.has_room(timeline, start, last.order[0], ample=True)


def _stopped_early(node: Node) -> bool:
    return error_of(node.span) is not None or asked_for_tools([node])


def _ends_with_result(node: Node, trailing: list[ToolCall]) -> bool:
    """Some frameworks can return a tool's result as the answer."""
    value = output_value(node)
    said = last_output(node, value)
    if said and said[-1].result is not None:
        return any(call.call_id in (None, said[-1].result.id) for call in trailing)
    answer = said[-1].text if said else None if value is None else as_text(value)
    return answer is not None and any(call.output and call.output.strip() == answer.strip() for call in trailing)
