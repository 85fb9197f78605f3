"""Reads one trace's spans as a run."""

from collections import Counter
from contextlib import suppress
from operator import itemgetter
from typing import Any, Final

from otel_trajeval.dialects import conversation
from otel_trajeval.dialects.agent_names import name_by_services, name_by_spans
from otel_trajeval.dialects.agents import assign_agents
from otel_trajeval.dialects.calls import Agent, ModelCall, Order, ToolCall, by_order
from otel_trajeval.dialects.classifier import BUILT_IN, Classifier
from otel_trajeval.dialects.clocks import align_clocks
from otel_trajeval.dialects.ending import read_ending
from otel_trajeval.dialects.evidence import (
    STANDARD_NAMES,
    EvidenceNames,
    honour_receipts,
    read_run_evidence,
    recorded_approvals,
    with_evidence,
)
from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.frameworks.langchain import is_in_graph, langgraph_resume
from otel_trajeval.dialects.handoffs import doubt_lost_delegations, find_handoffs
from otel_trajeval.dialects.length_limits import LengthLimit, cut_replies, mark_cut_calls
from otel_trajeval.dialects.links import find_ties, follow_links, is_part_of_a_loop
from otel_trajeval.dialects.messages import Message
from otel_trajeval.dialects.model_calls import read_model_calls
from otel_trajeval.dialects.nodes import read_nodes
from otel_trajeval.dialects.quirks import frameworks_in, is_plumbing
from otel_trajeval.dialects.requests import lacks_result, pair_requests, settle_requests
from otel_trajeval.dialects.retrievals import retrieval_steps
from otel_trajeval.dialects.steps import agent_step, message_step, model_step, tool_step
from otel_trajeval.dialects.tool_calls import is_only_served, read_tool_calls, use_listed_names
from otel_trajeval.dialects.tree import Node, Tree, build_tree, earliest_and_latest
from otel_trajeval.dialects.unread import add_unread_gaps, proposals, unknown_run
from otel_trajeval.dialects.usage import usage_of
from otel_trajeval.dialects.witnesses import dropped_evidence, reconcile
from otel_trajeval.model import Doubt, Gap, Step, Trajectory
from otel_trajeval.model.ties import Ties
from otel_trajeval.otlp import Span
from otel_trajeval.otlp.allowance import Overdrawn

_SPANS_MAY_COME: Final = frozenset(
    {Gap.MISSING_PARENT, Gap.UNANSWERED_REQUEST, Gap.UNEXPLAINED_RESULT, Gap.MODEL_CALLS, Gap.SUB_AGENT}
)
_by_place: Final = itemgetter(0)
_Summary = tuple[set[tuple[str, str]], Counter[str], list[dict[str, Any]]]


class Reading:
    def __init__(
        self, run: Trajectory | None, nodes: list[Node], awaits_spans: bool, is_part_of_a_loop: bool = False
    ) -> None:
        self.run = run  # None when no agent, model or tool is in the trace
        self._nodes = nodes  # one for each span
        self._summary: _Summary | None = None
        self.awaits_spans = awaits_spans  # some are missing, and may still come
        self.is_part_of_a_loop = is_part_of_a_loop  # so other traces may hold the rest of its run

    def sources(self) -> set[tuple[str, str]]:
        """The scope and the dialect of each span that was read."""
        return self._summarised()[0]

    def scopes(self) -> Counter[str]:
        """How many spans each has."""
        return self._summarised()[1]

    def proposals(self) -> list[dict[str, Any]]:
        """Entries for a policy's `spans` section, for the spans that no vocabulary places."""
        return self._summarised()[2]

    def forget_spans(self) -> None:
        self._summarised()
        self._nodes = []

    def _summarised(self) -> _Summary:
        if self._summary is None:
            nodes = self._nodes
            sources = {(node.span.scope, node.keys.dialect) for node in nodes if node.role != "other"}
            entries = []
            with suppress(Overdrawn):  # they are only advice
                entries = proposals(self.run, nodes)
            self._summary = sources, Counter([node.span.scope for node in nodes]), entries
        return self._summary


def read_run(
    trace_id: bytes,
    spans: list[Span],
    *,
    cut: bool = False,
    caller: bytes | None = None,
    lacks_caller: bool = False,
    names: EvidenceNames = STANDARD_NAMES,
    classifier: Classifier = BUILT_IN,
) -> Reading:
    """`cut` says that more spans may exist than these. `caller` is a parent that is known to be absent.

    `lacks_caller` says that they continue another trace, which is not among them.
    """
    follow_links(trace_id, spans)
    every_node, tree = _read_tree(spans, caller, names, classifier)
    if not tree.nodes:
        return Reading(unknown_run(trace_id, every_node), every_node, Gap.MISSING_PARENT in tree.gaps)
    if is_only_served(tree.nodes):
        return Reading(None, every_node, Gap.MISSING_PARENT in tree.gaps)
    models, tools = read_model_calls(tree.nodes), read_tool_calls(tree.nodes)
    tool_spans = list(tools.values())
    if align_clocks(every_node, models, tool_spans):
        every_node, tree = _read_tree(spans, caller, names, classifier)
        models, tools = read_model_calls(tree.nodes), read_tool_calls(tree.nodes)
        tool_spans = list(tools.values())

    if lacks_caller:
        tree.gaps.append(Gap.MISSING_CALLER)
    nodes, frameworks = tree.nodes, frameworks_in(every_node)
    agents = assign_agents(nodes, models, tools, names)
    allowance = spans[0].allowance
    limit = LengthLimit(models, allowance.cut_at if allowance else 0)
    calls, lost = _read_calls(every_node, agents, models, tool_spans, frameworks, names, limit)
    if tree.gaps:  # which says it already, and the agent's work may be among the orphans
        lost = [gap for gap in lost if gap != Gap.SUB_AGENT]
    if dropped_evidence(every_node, calls, names):
        lost.append(Gap.DROPPED_ATTRIBUTES)

    first, last = earliest_and_latest(nodes)
    opening = conversation.read_opening(first, models, tool_spans, frameworks)
    if tools or any(agent.node or not tree.is_named_by_service for agent in agents):
        conversation.doubt_resumed_calls(opening)
    else:
        # A hand-written tool loop makes a trace of each model call, and only the next one shows what ran.
        for call in opening.resumed_calls:
            call.agent = models[0].agent
        calls += opening.resumed_calls
        opening.history = [item for item in opening.history if item not in opening.resumed_calls]
    calls.sort(key=by_order)
    mark_cut_calls([*calls, *[item for item in opening.history if isinstance(item, ToolCall)]], limit)
    lost += cut_replies(models, bool(tools), limit)

    gaps = [*tree.gaps, Gap.CUT] if cut else tree.gaps
    if lost:
        gaps = [*gaps, *dict.fromkeys(lost)]
    run = Trajectory(trace_id=trace_id.hex(), query=opening.query, gaps=list(gaps), steps=[])
    read_ending(run, last, agents, models, calls)
    run.instructions = conversation.instructions(opening, models, calls)
    placed = recorded_approvals(spans, calls, names) + _resume(run, opening, first, models, calls)
    honour_receipts(calls, names)
    run.steps = _steps(agents, models, calls, placed + retrieval_steps(every_node, agents, tools, limit), names)
    run.history = [
        message_step(item) if isinstance(item, Message) else tool_step(item)
        for item in opening.history
        if isinstance(item, Message) or not (item.state == "plumbing" or is_plumbing(frameworks, item.name))
    ]
    _identify(run, first)
    read_run_evidence(run, spans, first.span.resource, names)
    _total(run, nodes, models)
    if limit.is_seen and any(limit.cut(text) for text in (run.query, opening.template, *run.instructions)):
        run.query, opening.shown = None if limit.cut(run.query) else run.query, False
    run.gaps += _detail_gaps(run, opening, any(_hears_the_user(model) for model in models), limit)
    add_unread_gaps(run, every_node, models)
    use_listed_names(run, calls, names)
    awaits_spans = bool(run.gaps) and (not _SPANS_MAY_COME.isdisjoint(gaps) or Gap.SUB_AGENT in run.gaps)
    return Reading(run, every_node, awaits_spans, is_part_of_a_loop(nodes, models, opening.is_resumed))


def read_ties(
    trace_id: bytes, spans: list[Span], caller: bytes | None, names: EvidenceNames, classifier: Classifier
) -> Ties:
    follow_links(trace_id, spans)
    return find_ties(*_read_tree(spans, caller, names, classifier), caller)


def _read_tree(
    spans: list[Span], caller: bytes | None, names: EvidenceNames, classifier: Classifier
) -> tuple[list[Node], Tree]:
    nodes = read_nodes(spans, classifier)
    name_by_spans(nodes, names)
    tree = build_tree(nodes, caller)
    name_by_services(tree, names)
    return nodes, tree


def _read_calls(
    nodes: list[Node],
    agents: list[Agent],
    models: list[ModelCall],
    spans: list[ToolCall],
    frameworks: list[Framework],
    names: EvidenceNames,
    limit: LengthLimit,
) -> tuple[list[ToolCall], list[Gap]]:
    """Every call that any witness shows, and the gaps where the witnesses disagree."""
    calls = spans + pair_requests(models, spans, frameworks)
    calls += find_handoffs(agents, models, calls)
    are_answered = settle_requests([call for call in calls if lacks_result(call)], models, frameworks)
    recovered, gaps = reconcile(nodes, agents, models, calls, frameworks, names, limit)
    calls += recovered
    if not are_answered:
        gaps.append(Gap.UNANSWERED_REQUEST)
    if doubt_lost_delegations(models, calls, names):
        gaps.append(Gap.SUB_AGENT)
    return calls, gaps


def _resume(
    run: Trajectory, opening: conversation.Opening, first: Node, models: list[ModelCall], calls: list[ToolCall]
) -> list[tuple[Order, Step]]:
    """Notes whether the run took up a pause, and returns the approvals that the framework shows for it."""
    run.resumed = opening.is_resumed
    early = [
        call for call in calls if call.node and call.state == "ran" and not (models and models[0].order < call.order)
    ]
    decisions = langgraph_resume(first.lineage()[0]) if early else None
    if decisions is None:
        for call in early if Gap.MISSING_PARENT in run.gaps else ():
            if is_in_graph(call.node):  # only the missing root could say that it was not resumed
                call.doubt = Doubt.MAY_NOT_HAVE_RUN
        return []
    run.resumed = True
    if not decisions:
        # The tool itself asked, and its span is the same whichever answer it got.
        for call in early:
            call.doubt = Doubt.MAY_NOT_HAVE_RUN
    if "approve" not in decisions and "edit" not in decisions:
        return []
    return [
        (
            (*call.order[:2], -1),
            Step("approval", None, call.name, call.args, decision="granted", start=call.start / 1e9),
        )
        for call in early
    ]


def _steps(
    agents: list[Agent],
    models: list[ModelCall],
    calls: list[ToolCall],
    others: list[tuple[Order, Step]],
    names: EvidenceNames,
) -> list[Step]:
    placed = others + [(agent.order, agent_step(agent)) for agent in agents]
    for model, replies in conversation.later_user_messages(models, calls).items():
        placed += [((*model.order[:2], -3), message_step(Message("user", reply))) for reply in replies]
    placed += [(model.order, model_step(model)) for model in models]
    placed += [(call.order, with_evidence(tool_step(call), call, names)) for call in calls if call.state != "plumbing"]
    placed.sort(key=_by_place)
    return [step for _, step in placed]


def _identify(run: Trajectory, first: Node) -> None:
    lineage = first.lineage()
    resource = first.span.resource
    run.span_id = lineage[0].span.span_id.hex()
    run.service, run.service_version = resource.text("service.name"), resource.text("service.version")
    if environment := resource.text("deployment.environment.name") or resource.text("deployment.environment"):
        run.environment = environment
    run.conversation_id = next((found for node in lineage if (found := node.first_text(node.keys.conversation))), None)


def _total(run: Trajectory, nodes: list[Node], models: list[ModelCall]) -> None:
    usages = [
        (model.input_tokens, model.output_tokens) for model in models if model.error is None or model.input_tokens
    ]
    known = [usage for usage in usages if usage[0] is not None or usage[1] is not None]
    if len(known) < len(usages) or not models:
        if not known:
            # Agent spans repeat their models' usage, so they count only when there is none. Whether an agent's
            # figure includes its sub-agents' differs between frameworks, so only the outermost is certain.
            totals = {node: usage_of(node) for node in nodes if node.role == "agent"}
            counted = {node: (each.input, each.output) for node, each in totals.items() if each.input or each.output}
            known = [usage for node, usage in counted.items() if not any(up in counted for up in node.lineage()[:-1])]
            if len(known) == len(counted) > 0:
                usages = known
        if usages is not known:
            run.gaps.append(Gap.TOKENS)
    if Gap.MODEL_CALLS in run.gaps and Gap.TOKENS not in run.gaps:
        run.gaps.append(Gap.TOKENS)
    if known:
        read, written = sum(usage[0] or 0 for usage in known), sum(usage[1] or 0 for usage in known)
        run.input_tokens, run.output_tokens, run.total_tokens = read, written, read + written
    began = ended = 0
    for node in nodes:
        if start := node.span.start:
            began, ended = min(began or start, start), max(ended, node.span.end)
    if began:
        run.total_latency_ms = max(ended - began, 0) // 1000 / 1000


def _hears_the_user(model: ModelCall) -> bool:
    """An agent that another one's tool runs is not shown the conversation, so it says nothing of earlier turns."""
    return not (model.agent and model.agent.via and model.agent.via.agent)


def _detail_gaps(run: Trajectory, opening: conversation.Opening, has_models: bool, limit: LengthLimit) -> list[Gap]:
    calls = [step for step in run.steps if step.kind == "tool_call"]
    gaps: list[Gap] = []
    if any(call.actor is None for call in calls):
        gaps.append(Gap.ACTORS)
    if any(call.args is None for call in calls):
        gaps.append(Gap.ARGUMENTS)
    has_cut_result = any(step.is_cut is True for step in run.steps + run.history)
    if has_cut_result or any(call.output is None and call.error is None for call in calls):
        gaps.append(Gap.RESULTS)
    if not opening.shown:
        gaps.append(Gap.MESSAGES)
    # With no model span and no conversation id, nothing suggests that earlier turns exist.
    if not opening.history_is_whole and (has_models or run.conversation_id is not None):
        gaps.append(Gap.HISTORY)
    if limit.is_seen and limit.cut(run.final_answer):
        gaps.append(Gap.ANSWER)
    return [gap for gap in gaps if gap not in run.gaps]
