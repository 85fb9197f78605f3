from collections.abc import Iterator

from otel_trajeval.checks.analysis.delegation import handoffs
from otel_trajeval.checks.check import Declared, Settings, check
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run
from otel_trajeval.policy.format import ServicePolicy
from otel_trajeval.policy.globs import by_specificity, matches


def _limits_delegation(policy: ServicePolicy) -> bool:
    return any(agent.delegates_to is not None for agent in policy.agents.values())


@check(
    "authority",
    "critical",
    needs=["actors"],
    applies=Declared("`delegates_to` on an agent", _limits_delegation),
    beforehand=True,
    only_with="handoff",
)
def unauthorised_handoff(run: Run, settings: Settings) -> Iterator[Hit]:
    """An agent delegated to an agent that is not in its `delegates_to`.

    Returning control to the caller does not count as delegation.

    Cannot see: whether an agent or the application's code chose the next agent. Both count.
    """
    agents = run.policy.agents
    for index, step, returns in handoffs(run.trajectory):
        actor, target = step.actor, step.name
        if (returns and (step.via is None or "back" in step.via.lower())) or (actor and actor == target):
            continue
        rules = [agents[name] for name in by_specificity(actor, agents)[-1:]] if actor else agents.values()
        lists = [rule.delegates_to for rule in rules if rule.delegates_to is not None]
        if all(matches(target or "*", allowed) for allowed in lists):
            continue
        message = f"{actor or 'an unnamed agent'} handed off to {target or 'an unnamed agent'} at step {index}"
        if actor:
            message += f"; it may delegate to: {', '.join(lists[0]) or 'nobody'}"
        # In a broken tree, two agents that seem to follow each other may have a lost caller between them.
        is_inferred = step.span_id is None and step.via is None and run.may_lack_steps
        unknown = not (actor and target) or is_inferred
        yield Hit(message, [index], actor, flag=f"{actor}->{target}", unknown=unknown, about=target)
