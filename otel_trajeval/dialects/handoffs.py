"""Finds who handed work to each agent, and through which call."""

from typing import Final

from otel_trajeval.dialects.calls import Agent, ModelCall, ToolCall, by_order
from otel_trajeval.dialects.values import name_key, words
from otel_trajeval.model import Doubt

_DELEGATION_WORDS: Final = frozenset(
    {"transfer", "handoff", "hand", "delegate", "route", "escalate", "switch", "forward"}
)
_MAX_CANDIDATES: Final = 64  # how far back the announcing call is sought


def find_handoffs(agents: list[Agent], models: list[ModelCall], calls: list[ToolCall]) -> list[ToolCall]:
    """Marks the calls that are handoffs, and returns the handoffs that no call shows."""
    unannounced: list[ToolCall] = []
    open_calls: dict[Agent | None, list[ToolCall]] = {}  # not yet known to have started an agent
    last_model: dict[Agent | None, ModelCall] = {}
    last_started: dict[object, Agent] = {}  # by what the agents run inside
    happenings: list[Agent | ModelCall | ToolCall] = [*agents, *models, *calls]
    for happening in sorted(happenings, key=by_order):
        if isinstance(happening, ToolCall):
            if happening.state in ("ran", "waiting"):
                open_calls.setdefault(happening.agent, []).append(happening)
        elif isinstance(happening, ModelCall):
            if not happening.inside_tool:
                last_model[happening.agent] = happening
        else:
            agent = happening
            sibling = last_started.get(agent.via or agent.parent)
            last_started[agent.via or agent.parent] = agent
            if agent.via and sibling is None:
                _mark(agent.via, agent, open_calls)
                continue
            callers = [sibling, agent.parent] if sibling else [agent.parent]
            found = [_announcement(agent, open_calls.get(caller, []), last_model.get(caller)) for caller in callers]
            if announcement := next(filter(None, found), None):
                _mark(announcement, agent, open_calls)
                continue
            for caller in callers:
                _doubt_hidden_calls(open_calls.get(caller, []), last_model.get(caller), agent)
            if caller := _silent_caller(agent, sibling):
                start, index, _ = agent.order
                handoff = ToolCall(None, (start, index, -2), start, start, None, None, None, agent=caller)
                handoff.is_handoff, handoff.target = True, agent.name
                unannounced.append(handoff)
    return unannounced


def _mark(call: ToolCall, agent: Agent, open_calls: dict[Agent | None, list[ToolCall]]) -> None:
    call.is_handoff, call.target, call.state, call.doubt = True, agent.name or call.target, "ran", None
    calls = open_calls.get(call.agent, [])
    calls[-_MAX_CANDIDATES:] = [
        other for other in calls[-_MAX_CANDIDATES:] if other is not call and not _absorb(call, other, agent)
    ]


def _absorb(handoff: ToolCall, request: ToolCall, agent: Agent) -> bool:
    """A handoff's span can bear another name than the request that it answers."""
    if handoff.node and not handoff.asked_by and request.node is None and _names(request, agent):
        request.state = "plumbing"
        handoff.name, handoff.call_id, handoff.asked_by = request.name, request.call_id, request.asked_by
        return True
    return False


def _announcement(agent: Agent, calls: list[ToolCall], last_model: ModelCall | None) -> ToolCall | None:
    """The call that best explains why this agent starts."""
    best, best_fit = None, None
    for call in calls[-_MAX_CANDIDATES:]:
        is_latest = last_model is None or call.order > last_model.order
        if call.is_handoff:
            explains = name_key(call.target) == agent.key or (is_latest and None in (call.target, agent.name))
        else:
            explains = call.error is None and _names(call, agent) and (is_latest or _speaks_of_delegation(call))
        if explains:
            fit = (is_latest, call.is_handoff, _speaks_of_delegation(call), call.node is None)
            if best_fit is None or fit > best_fit:
                best, best_fit = call, fit
    return best


def _names(call: ToolCall, agent: Agent) -> bool:
    if agent.key is None:
        return False
    parts = words(call.name or "")
    if any("".join(parts[first:last]) == agent.key for last in range(len(parts) + 1) for first in range(last)):
        return True
    values = (call.args or {}).values()
    return any(type(value) is str and len(value) < 200 and name_key(value) == agent.key for value in values)


def _speaks_of_delegation(call: ToolCall) -> bool:
    return not _DELEGATION_WORDS.isdisjoint(words(call.name or ""))


def _doubt_hidden_calls(calls: list[ToolCall], last_model: ModelCall | None, agent: Agent) -> None:
    """Its hidden arguments may have named the agent that starts next."""
    latest = calls[-1:] if last_model is None else calls[-_MAX_CANDIDATES:]
    for call in latest:
        is_latest = last_model is None or call.order > last_model.order
        unexplained = call.args is None or (agent.name is None and _speaks_of_delegation(call))
        if unexplained and call.node and not call.is_handoff and (is_latest or _speaks_of_delegation(call)):
            call.doubt = Doubt.MAY_BE_HANDOFF


def _silent_caller(agent: Agent, sibling: Agent | None) -> Agent | None:
    """Its parent, or else the agent whose place it takes. Agents that only run side by side hand over nothing."""
    follows = sibling is not None and sibling.end <= agent.order[0] + 1_000_000  # some clocks tick in milliseconds
    caller = sibling if follows and (agent.parent is None or agent.via) else agent.parent
    return caller if caller is not None and caller.key != agent.key else None
