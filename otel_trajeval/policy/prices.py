"""What model calls cost, by a policy's prices."""

from msgspec import Struct, UnsetType

from otel_trajeval.model import Gap, Step, Trajectory
from otel_trajeval.policy.format import ModelPrice
from otel_trajeval.policy.globs import by_specificity


class Use(Struct):
    at_least: float
    lack: str | None = None  # why it may be more


def run_cost(run: Trajectory, prices: dict[str, ModelPrice]) -> float | None:
    """None when it can only be bounded from below."""
    if not prices or Gap.TOKENS in run.gaps:
        return None
    use = cost_of(run.steps, prices, None, run.total_tokens or 0)
    return None if use.lack else use.at_least


def cost_of(steps: list[Step], prices: dict[str, ModelPrice], lack: str | None, total_tokens: int) -> Use:
    use = Use(0, lack)
    for step in steps:
        if not step.tokens:
            continue
        model = step.model or step.name or ""
        # A gateway puts the provider before the model's name.
        patterns = by_specificity(model, prices) or by_specificity(model.rpartition("/")[2], prices)
        if not patterns:
            use.lack = f"the policy has no price for {model or 'an unnamed model'}"
            continue
        price = prices[patterns[-1]]
        tokens_in, tokens_out = step.input_tokens or 0, step.output_tokens or 0
        unsplit = step.tokens - tokens_in - tokens_out
        use.at_least += (_split_cost(step, price) + unsplit * min(price.input, price.output)) / 1e6
        if unsplit:
            use.lack = "a model call does not split its tokens into input and output"
    if total_tokens > sum(step.tokens for step in steps):
        use.lack = "some tokens belong to no model call"
    return use


def _split_cost(step: Step, price: ModelPrice) -> float:
    read = _by_part(
        step.input_tokens,
        price.input,
        (step.cached_tokens, price.cached_input),
        (step.cache_write_tokens, price.cache_write),
    )
    return read + _by_part(step.output_tokens, price.output, (step.reasoning_tokens, price.reasoning))


def _by_part(tokens: int | None, price: float, *parts: tuple[int | UnsetType, float | None]) -> float:
    rest, cost = tokens or 0, 0.0
    for count, own_price in parts:
        if isinstance(count, int) and own_price is not None:
            priced = max(min(count, rest), 0)
            rest, cost = rest - priced, cost + priced * own_price
    return cost + rest * price
