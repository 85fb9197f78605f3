"""Holds the calls that spans show against those that a later input, or an agent's own span, replays."""

from itertools import pairwise
from typing import Final

from otel_trajeval.dialects.calls import ModelCall, Order, ToolCall, by_order
from otel_trajeval.dialects.content import input_messages, output_messages, recorded_input
from otel_trajeval.dialects.frameworks.framework import Framework
from otel_trajeval.dialects.handoffs import names_agent, speaks_of_delegation
from otel_trajeval.dialects.messages import Message, Result, read_messages
from otel_trajeval.dialects.model_calls import input_of
from otel_trajeval.dialects.quirks import is_plumbing
from otel_trajeval.dialects.requests import record_result, take_arguments
from otel_trajeval.dialects.timelines import Timeline, Timelines
from otel_trajeval.dialects.unpaired import Unpaired
from otel_trajeval.dialects.values import name_key, parsed
from otel_trajeval.model import Doubt, Gap

_AFTER_REQUESTS: Final = 1 << 20  # a place, in an order, behind all that one span gives rise to
_MAX_AGENTS: Final = 64


class _Shown:
    """A call as messages show it: its request, its result, or both."""

    def __init__(self, call: ToolCall, place: int, is_asked: bool) -> None:
        self.call = call
        self.place = place  # of its message
        self.is_asked = is_asked
        self.result: Result | None = None
        self.match: ToolCall | None = None
        self.is_known = False


class Replays:
    def __init__(self, timelines: Timelines, calls: list[ToolCall], frameworks: list[Framework]) -> None:
        self._timelines = timelines
        self._frameworks = frameworks
        self._ids: set[str | None] = set()
        self._names: dict[str | None, int] = {}
        self._remember(calls)
        self.recovered: list[ToolCall] = []
        self.gaps: list[Gap] = []

    def read_inputs(self, timeline: Timeline) -> None:
        """The last input holds all that the earlier ones do, unless the history was trimmed on the way."""
        models = timeline.models
        if len(models) < 2 or _only_grew_by_its_steps(models):
            return
        calls = sorted(timeline.calls, key=by_order)
        if input_of(models[-1]) and self._compare_inputs(timeline, models[0], models[-1], calls):
            return
        position = 0
        for before, model in pairwise(models):
            between: list[ToolCall] = []
            while position < len(calls) and calls[position].order < model.order:
                between.append(calls[position])
                position += 1
            narrow = Timeline(timeline.agent)
            narrow.models, narrow.calls, narrow.children = [before, model], between, timeline.children[:_MAX_AGENTS]
            if self._timelines.has_room(narrow, before.order[0], model.order[0]):
                self._compare_inputs(narrow, before, model, between)

    def read_opening(self, timeline: Timeline, is_first: bool) -> None:
        """An agent's first input ends in results when it resumes a turn, and also when its first spans were lost."""
        model = timeline.models[0]
        has_room = self._timelines.has_room(timeline, self._timelines.start_of(timeline), model.order[0])
        if not has_room and not (is_first and len(self._timelines.of) > 2):
            return
        messages = input_of(model)
        shown = _calls_in(messages, _after_the_user(messages))
        if not shown:
            return
        self._match(shown, [call for call in timeline.calls if call.order < model.order], timeline, [])
        for each in shown:
            if each.result:
                record_result(each.call, each.result, self._frameworks)
        is_resumed = any(each.call.state == "denied" for each in shown)
        if has_room and not is_resumed and any(not each.is_known for each in shown):
            self.gaps.append(Gap.MODEL_CALLS)
        self._remember([each.call for each in shown if not each.is_known])

    def read_agent_span(self, timeline: Timeline) -> None:
        """For an agent whose model calls cannot all be seen."""
        if timeline.agent is None or (node := timeline.agent.node) is None:
            return
        transcript = read_messages(parsed(node.first(node.keys.transcript)))
        messages = transcript or output_messages(node)
        if any(message.result for message in messages):
            given = input_of(timeline.models[0]) if timeline.models else [] if transcript else input_messages(node)
            begun = timeline.models[0].order if timeline.models else timeline.agent.order
            shown, _ = self._unseen(timeline, given, messages, [c for c in timeline.calls if c.order > begun])
            self._recover(timeline, shown, begun, is_certain=True)

    def _compare_inputs(self, timeline: Timeline, first: ModelCall, last: ModelCall, calls: list[ToolCall]) -> bool:
        """False if the later input leaves out calls that were made between them."""
        own = [call for call in calls if first.order < call.order < last.order]
        shown, is_whole = self._unseen(timeline, input_of(first), input_of(last), own)
        unasked = [each.match for each in shown if each.match and each.match.asked_by is None and each.match.node]
        lacks_askers = any(not call.is_handoff for call in unasked) and all(model.output for model in timeline.models)
        if lacks_askers or any(not each.is_known for each in shown):
            # With no time for a model call, the application itself wrote the call into the history.
            has_room = self._timelines.has_room(timeline, first.order[0], last.order[0])
            self._recover(timeline, shown, first.order, is_certain=has_room)
            if has_room:
                self.gaps.append(Gap.MODEL_CALLS)
        return is_whole

    def _unseen(
        self, timeline: Timeline, given: list[Message], messages: list[Message], own: list[ToolCall]
    ) -> tuple[list[_Shown], bool]:
        """The calls that `messages` add to `given`, and whether they still hold all of `own`."""
        is_continued = 0 < len(given) <= len(messages) and _is_alike(given[-1], messages[len(given) - 1])
        if is_continued:
            shown, earlier = _calls_in(messages, len(given)), []
        else:
            # Whatever comes before this turn's first sign may be an earlier turn's.
            everything, ids = _calls_in(messages, 0), {call.call_id for call in own} - {None}
            earlier = [each.call for each in _calls_in(given, 0)]
            ids -= {call.call_id for call in earlier}
            begins = min([_after_the_user(messages), *[each.place for each in everything if each.call.call_id in ids]])
            shown = [each for each in everything if each.place >= begins]
        self._match(shown, own, timeline, earlier)
        made = [call for call in own if call.state == "ran" and not call.is_handoff]
        return shown, sum([each.match is not None for each in shown]) >= len(made)

    def _match(self, shown: list[_Shown], own: list[ToolCall], timeline: Timeline, earlier: list[ToolCall]) -> None:
        """By id, and then by name, since some spans have no id and some frameworks give a call a new one."""
        if [each.call.call_id or "" for each in shown] == [call.call_id for call in own] and all(
            c.asked_by for c in own
        ):
            for each, call in zip(shown, own, strict=True):
                each.match, each.is_known = call, True
            return
        by_id: dict[str | None, list[ToolCall]] = {}
        for call in reversed(own):
            by_id.setdefault(call.call_id, []).append(call)
        earlier_ids: dict[str | None, int] = {}
        for call in earlier:
            _count(earlier_ids, call.call_id, 1)
        for each in shown:
            if (call_id := each.call.call_id) is None:
                continue
            if by_id.get(call_id):
                each.match = by_id[call_id].pop()
            _count(earlier_ids, call_id, -1 if each.match is None else 0)
            is_elsewhere = call_id in self._ids and call_id not in by_id
            each.is_known = each.match is not None or is_elsewhere or earlier_ids[call_id] >= 0 < len(earlier)
        if not all(each.is_known for each in shown):
            self._match_by_name(shown, [call for calls in by_id.values() for call in calls], timeline, earlier)
        for each in shown:
            if each.match and each.match.asked_by is None and each.is_asked:
                take_arguments(each.match, each.call)

    def _match_by_name(
        self, shown: list[_Shown], left: list[ToolCall], timeline: Timeline, earlier: list[ToolCall]
    ) -> None:
        by_name: dict[str | None, list[ToolCall]] = {}
        for call in sorted(left, key=by_order, reverse=True):
            by_name.setdefault(name_key(call.name), []).append(call)
        taken: dict[str | None, int] = {}
        for call in timeline.calls:
            _count(taken, name_key(call.name), 1)
        for call in earlier:
            _count(taken, name_key(call.name), -1 if call.call_id is None else 0)
        for each in shown:
            if each.is_known:
                continue
            name = name_key(each.call.name)
            if name is None:  # a bare result fits any call that is left
                name = next((key for key, calls in by_name.items() if calls), None)
            if by_name.get(name):
                each.match, each.is_known = by_name[name].pop(), True
            elif taken.get(name, 0) < self._names.get(name, 0) and (each.call.call_id is None or None in self._ids):
                _count(taken, name, 1)  # another agent's, in a history that they share
                each.is_known = True
            else:
                each.is_known = self._is_bookkeeping(each.call, timeline)

    def _is_bookkeeping(self, call: ToolCall, timeline: Timeline) -> bool:
        """Frameworks write a call into the history when work passes between agents that ran."""
        if is_plumbing(self._frameworks, call.name):
            return True
        if not speaks_of_delegation(call) or timeline.agent is None:
            return False
        return any(names_agent(call, agent.key) for agent in (timeline.agent, *timeline.children[:_MAX_AGENTS]))

    def _recover(self, timeline: Timeline, shown: list[_Shown], after: Order, *, is_certain: bool) -> None:
        at = after[0]
        # A history may hold the calls of the agents that this one gave work to.
        agent = None if timeline.children else timeline.agent
        found: list[ToolCall] = []
        for each in shown:
            call = each.call
            if each.match is not None:
                after, at = max(after, each.match.order), max(at, each.match.end)
            elif each.is_known:
                continue
            elif each.result is None:
                self.gaps.append(Gap.UNANSWERED_REQUEST)
            elif not each.is_asked:
                self.gaps.append(Gap.UNEXPLAINED_RESULT)
            else:
                call.order = (after[0], after[1], _AFTER_REQUESTS + len(self.recovered) + len(found))
                call.start, call.end, call.agent = at, at, agent
                record_result(call, each.result, self._frameworks)
                if not is_certain and call.state == "ran":
                    call.doubt = Doubt.MAY_NOT_HAVE_RUN
                found.append(call)
                agent = None if speaks_of_delegation(call) else agent
        self.recovered += found
        timeline.calls += found
        self._remember(found)

    def _remember(self, calls: list[ToolCall]) -> None:
        for call in calls:
            self._ids.add(call.call_id)
            _count(self._names, name_key(call.name), 1)


def _count(counts: dict[str | None, int], key: str | None, more: int) -> None:
    counts[key] = counts.get(key, 0) + more


def _only_grew_by_its_steps(models: list[ModelCall]) -> bool:
    """The cheap sign: each model call adds two messages at the least, so two for each leave no room for another."""
    first, last, steps = _recorded_input(models[0]), _recorded_input(models[-1]), len(models) - 1
    # Within a text, these quotes would be escaped.
    if not 0 < first.count('"role"') == last.count('"role"') - 2 * steps:
        return False
    # Some emitters leave out the model's requests, and then each call adds only one.
    has_requests = any(last.count(role) - first.count(role) >= steps for role in ('"assistant"', '"model"'))
    return has_requests and all(model.error is None for model in models)


def _recorded_input(model: ModelCall) -> str:
    recorded = recorded_input(model.nodes[0])
    return recorded if type(recorded) is str and recorded.endswith(("]", "}")) else ""


def _calls_in(messages: list[Message], start: int) -> list[_Shown]:
    shown: list[_Shown] = []
    if start >= len(messages):
        return shown
    waiting: Unpaired[_Shown] = Unpaired()
    for place in range(start, len(messages)):
        message = messages[place]
        for request in message.requests:
            call = ToolCall(None, (0, 0, 0), 0, 0, request.name, request.args, request.id, "waiting")
            shown.append(_Shown(call, place, True))
            waiting.add(request.id, request.name, shown[-1])
        if result := message.result:
            asked = waiting.take(result.id, result.name)
            if asked is None:
                asked = _Shown(ToolCall(None, (0, 0, 0), 0, 0, result.name, None, result.id), place, False)
                shown.append(asked)
            asked.result = result
    return shown


def _after_the_user(messages: list[Message]) -> int:
    place = len(messages)
    while place and not (messages[place - 1].role == "user" and messages[place - 1].text):
        place -= 1
    return place


def _is_alike(one: Message, other: Message) -> bool:
    if one.result is not None and other.result is not None:
        return (one.result.id, one.result.text) == (other.result.id, other.result.text)
    return (one.role, one.text) == (other.role, other.text)
