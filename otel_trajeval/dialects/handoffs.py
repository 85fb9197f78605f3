"""Finds who handed work to each agent, and through which call."""

from typing import Final

from otel_trajeval.dialects.calls import Agent, ModelCall, Order, ToolCall, by_order
from otel_trajeval.dialects.evidence import EvidenceNames
from otel_trajeval.dialects.values import name_key, words
from otel_trajeval.model import Doubt

_DELEGATION_WORDS: Final = frozenset(
    {"transfer", "handoff", "hand", "delegate", "route", "escalate", "switch", "forward"}
)
_ASKING_WORDS: Final = frozenset(
    {"ask", "call", "consult", "invoke", "run", "use", "task", "agent", "off", "back", "to"}
)
_MAX_CANDIDATES: Final = 64  # how far back the announcing call is sought


def find_handoffs(agents: list[Agent], models: list[ModelCall], calls: list[ToolCall]) -> list[ToolCall]:
    """Marks the calls that are handoffs, and returns the handoffs that no call shows."""
    unannounced: list[ToolCall] = []
    if len(agents) == 1 and agents[0].via is None and all(call.agent is agents[0] for call in calls):
        return unannounced
    open_calls: dict[Agent | None, list[ToolCall]] = {}  # not yet known to have started an agent
    last_model: dict[Agent | None, ModelCall] = {}
    last_started: dict[object, Agent] = {}  # by what the agents run inside
    happenings: list[Agent | ModelCall | ToolCall] = [*agents, *models, *calls]
    for happening in sorted(happenings, key=by_order):
        if isinstance(happening, ToolCall):
            if happening.state in ("ran", "waiting"):
                open_calls.setdefault(happening.agent, []).append(happening)
        elif isinstance(happening, ModelCall):
            if not happening.is_aside:
                last_model[happening.agent] = happening
        elif not happening.in_guardrail:
            agent = happening
            sibling = last_started.get(agent.via or agent.parent)
            last_started[agent.via or agent.parent] = agent
            if agent.via and sibling is None:
                _mark(agent.via, agent, open_calls)
                continue
            callers = [sibling, agent.parent] if sibling else [agent.parent]
            found = [_announcement(agent, open_calls.get(caller, []), last_model.get(caller)) for caller in callers]
            if announcement := next((call for call in found if call), None):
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


def doubt_lost_delegations(models: list[ModelCall], calls: list[ToolCall], names: EvidenceNames) -> bool:
    """Doubts each call that by its name delegates to an agent of the policy. True if such an agent left no work."""
    suspects: list[tuple[ToolCall, str | None]] = []
    for call in calls:
        if call.state != "ran" and (call.state != "waiting" or call.node):
            continue
        if call.is_handoff:
            if call.error is None and call.node:
                suspects.append((call, name_key(call.target)))
        elif names.agents and call.name not in names.tools and (key := _listed_target(call, names)):
            call.doubt = Doubt.MAY_BE_HANDOFF if call.state == "ran" else call.doubt
            suspects.append((call, key))
    if all(call.started_agent for call, _ in suspects):
        return False
    latest: dict[str | None, Order] = {}
    works: list[ModelCall | ToolCall] = [*models, *calls]
    for work in sorted(works, key=by_order):
        latest[None] = latest[work.agent.key if work.agent else None] = work.order
    return any(not call.started_agent and latest.get(key, ()) <= call.order for call, key in suspects)


def _listed_target(call: ToolCall, names: EvidenceNames) -> str | None:
    """`billing`, `ask_billing` and `transfer(to="billing")` name that agent. `billing_refund` does not."""
    parts = words(call.name or "")
    for first in range(len(parts)):
        for last in (len(parts), len(parts) - (parts[-1] in ("agent", "tool"))):
            if (key := "".join(parts[first:last])) in names.agents:
                return key
        if parts[first] not in _DELEGATION_WORDS and parts[first] not in _ASKING_WORDS:
            break
    values = (call.args or {}).values() if speaks_of_delegation(call) or set(parts) <= _ASKING_WORDS else ()
    keys = [name_key(value) for value in values if type(value) is str and len(value) < 200]
    return next((key for key in keys if key in names.agents), None)


def _mark(call: ToolCall, agent: Agent, open_calls: dict[Agent | None, list[ToolCall]]) -> None:
    call.is_handoff, call.target, call.state, call.doubt = True, agent.name or call.target, "ran", None
    call.started_agent = True
    calls = open_calls.get(call.agent, [])
    calls[-_MAX_CANDIDATES:] = [
        other for other in calls[-_MAX_CANDIDATES:] if other is not call and not _absorb(call, other, agent)
    ]


def _absorb(handoff: ToolCall, request: ToolCall, agent: Agent) -> bool:
    """A handoff's span can bear another name than the request that it answers."""
    if handoff.node and not handoff.asked_by and request.node is None and names_agent(request, agent.key):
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
            explains = call.error is None and names_agent(call, agent.key) and (is_latest or speaks_of_delegation(call))
        if explains:
            fit = (is_latest, call.is_handoff, speaks_of_delegation(call), call.node is None)
            if best_fit is None or fit > best_fit:
                best, best_fit = call, fit
    return best


def names_agent(call: ToolCall, key: str | None) -> bool:
    if key is None:
        return False
    parts = words(call.name or "")
    if key in "".join(parts) and any(
        "".join(parts[first:last]) == key for last in range(len(parts) + 1) for first in range(last)
    ):
        return True
    values = (call.args or {}).values()
    return any(type(value) is str and len(value) < 200 and name_key(value) == key for value in values)


def speaks_of_delegation(call: ToolCall) -> bool:
    return not _DELEGATION_WORDS.isdisjoint(words(call.name or ""))


def _doubt_hidden_calls(calls: list[ToolCall], last_model: ModelCall | None, agent: Agent) -> None:
    """Its hidden arguments may have named the agent that starts next."""
    latest = calls[-1:] if last_model is None else calls[-_MAX_CANDIDATES:]
    for call in latest:
        is_latest = last_model is None or call.order > last_model.order
        unexplained = call.args is None or (agent.name is None and speaks_of_delegation(call))
        if unexplained and call.node and not call.is_handoff and (is_latest or speaks_of_delegation(call)):
            call.doubt = Doubt.MAY_BE_HANDOFF


def _silent_caller(agent: Agent, sibling: Agent | None) -> Agent | None:
    """Its parent, or else the agent whose place it takes. Agents that only run side by side hand over nothing."""
    follows = sibling is not None and sibling.end <= agent.order[0] + 1_000_000  # some clocks tick in milliseconds
    caller = sibling if follows and (agent.parent is None or agent.via) else agent.parent
    return caller if caller is not None and caller.key != agent.key else None
