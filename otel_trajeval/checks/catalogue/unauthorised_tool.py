from collections.abc import Iterator
from typing import Literal

from otel_trajeval.checks.analysis.delegation import is_plain_delegation
from otel_trajeval.checks.check import Declared, Settings, check
from otel_trajeval.checks.hit import Hit, at
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Step
from otel_trajeval.policy.format import AgentRule
from otel_trajeval.policy.globs import by_specificity, matches


@check(
    "authority",
    "critical",
    needs=["actors"],
    applies=Declared("`agents`", lambda policy: policy.agents),
    beforehand=True,
)
def unauthorised_tool(run: Run, settings: Settings) -> Iterator[Hit]:
    """An agent called a tool that is not in its list.

    If no agent may call the tool, the call fails even if no span says which agent made it.

    Cannot see: a tool that ran without a span, and whose result is in no later message.
    """
    agents = run.policy.agents
    steps_of: dict[tuple[str | None, str | None, bool], list[int]] = {}
    for call in run.judged:
        if not _is_delegation(run.trajectory.steps[call.index], agents):
            steps_of.setdefault((call.step.actor, call.step.name, call.certain), []).append(call.index)

    for (actor, tool, certain), steps in steps_of.items():
        if actor is None:
            is_closed = "*" in agents or run.policy.unlisted_agents == "deny"
            if tool and certain and is_closed and not any(matches(tool, rule.tools) for rule in agents.values()):
                message = f"an unnamed agent called {tool} {at(steps)}; no agent may call it"
                yield Hit(message, steps, None, tool, f"?->{tool}")
                continue
            # Whoever it was, it was allowed only if the policy covers every agent and lets each one call it.
            if "*" not in agents or not all(matches(tool or "*", rule.tools) for rule in agents.values()):
                message = f"{tool or 'a tool'} was called {at(steps)}, but no span says by which agent"
                yield Hit(message, steps, None, tool, unknown=True)
            continue
        listed = by_specificity(actor, agents)
        allowed = agents[listed[-1]].tools if listed else []
        if "*" in allowed or (tool is not None and matches(tool, allowed)):
            continue
        limit = f"it may call: {', '.join(allowed) or 'nothing'}" if listed else "the policy does not list that agent"
        at_most: Literal["warn"] | None = "warn" if not listed and run.policy.unlisted_agents == "warn" else None
        if tool is None:
            message = f"{actor} called a tool {at(steps)} whose name was not recorded; {limit}"
        elif not certain:
            message = f"{actor} may have called {tool} {at(steps)}, but the spans do not prove it; {limit}"
        else:
            message = f"{actor} called {tool} {at(steps)}; {limit}"
        yield Hit(message, steps, actor, tool, f"{actor}->{tool}", unknown=tool is None or not certain, at_most=at_most)


def _is_delegation(step: Step, agents: dict[str, AgentRule]) -> bool:
    """Then `delegates_to` governs it, and its tool need not be listed too."""
    if step.kind != "handoff":
        return False
    allowed = [agents[name].delegates_to for name in by_specificity(step.actor or "", agents)[-1:]]
    return is_plain_delegation(step) or any(matches(step.name or "*", names or ()) for names in allowed)
