from collections.abc import Iterator

from otel_trajeval.checks.check import Declared, Need, Settings, check
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Gap, Step
from otel_trajeval.policy.format import Budgets, Limits, ServicePolicy
from otel_trajeval.policy.globs import by_specificity
from otel_trajeval.policy.prices import Use, cost_of

_UNITS = {"tokens": "{:,.0f} tokens", "steps": "{:,.0f} steps", "duration": "{:g}s", "cost": "{:.4g} in cost"}


def _unbudgeted(policy: ServicePolicy) -> list[Need]:
    budgets = (policy.budgets, *policy.budgets.agents.values())
    return [] if any(each.tokens or each.cost is not None for each in budgets) else ["tokens"]


@check(
    "planning",
    "fail",
    helped_by=["tokens"],
    waived=_unbudgeted,
    applies=Declared("`budgets`", lambda policy: policy.budgets != Budgets()),
)
def budget_exceeded(run: Run, settings: Settings) -> Iterator[Hit]:
    """The run, or one agent in it, used more tokens, steps, time or money than its budget.

    A budget for cost needs `prices`.

    Cannot see: discounts for cached tokens, or what tools cost.
    """
    budgets, trajectory = run.policy.budgets, run.trajectory
    no_tokens = "token usage was not recorded for every model call" if Gap.TOKENS in trajectory.gaps else None
    latency = trajectory.total_latency_ms
    uses = {
        "tokens": Use(trajectory.total_tokens or 0, no_tokens),
        "steps": Use(trajectory.step_count),
        "duration": Use((latency or 0) / 1000, "no times were recorded" if latency is None else None),
    }
    if budgets.cost is not None:
        uses["cost"] = cost_of(trajectory.steps, run.policy.prices, no_tokens, trajectory.total_tokens or 0)
    yield from _compare(budgets, uses, None)

    steps_of: dict[str | None, list[Step]] = {}
    for step in trajectory.steps if budgets.agents else ():
        if step.kind != "retrieval":
            steps_of.setdefault(step.actor, []).append(step)
    if any(step.kind in ("llm_call", "tool_call") for step in steps_of.get(None, ())):
        yield Hit("some calls name no agent, so agents' budgets cannot be checked", unknown=True, about="agents")
    for agent, steps in steps_of.items():
        if agent and (patterns := by_specificity(agent, budgets.agents)):
            spells = [step for step in steps if step.kind == "agent_invoke" and step.latency_ms] or steps
            uses = {
                "tokens": Use(sum(step.tokens for step in steps), no_tokens),
                "steps": Use(sum(step.kind in ("tool_call", "handoff") for step in steps)),
                "duration": Use(sum(step.latency_ms for step in spells) / 1000),
                "cost": cost_of(steps, run.policy.prices, no_tokens, 0),
            }
            yield from _compare(budgets.agents[patterns[-1]], uses, agent)


def _compare(limits: Limits, uses: dict[str, Use], agent: str | None) -> Iterator[Hit]:
    who = agent or "the run"
    for kind, use in uses.items():
        limit, unit = getattr(limits, kind), _UNITS[kind].format
        if limit is not None and use.at_least > limit:
            message = f"{who} used {unit(use.at_least)}; its budget is {unit(limit)}"
            yield Hit(message, agent=agent, flag=kind, about=kind)
        elif limit is not None and use.lack:
            yield Hit(
                f"the {kind} budget of {who} cannot be checked: {use.lack}", agent=agent, about=kind, unknown=True
            )
