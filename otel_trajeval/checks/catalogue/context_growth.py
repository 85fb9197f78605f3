from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit
from otel_trajeval.checks.run import Run
from otel_trajeval.model import Gap
from otel_trajeval.model.content import as_text


class GrowthSettings(Settings, frozen=True):
    factor: Annotated[float, Meta(gt=1)] = 3
    min_tokens: Annotated[int, Meta(ge=0)] = 2000


@check("planning", "warn", needs=["tokens", "results"])
def context_growth(run: Run, settings: GrowthSettings) -> Iterator[Hit]:
    """An agent's input tokens grew by more than three times what the run had read and written in the meantime.

    Cannot see: images and documents that reach the model without a tool. They look like unexplained growth.
    """
    trajectory = run.trajectory
    if not [step for step in trajectory.steps if (step.input_tokens or step.tokens) > settings.min_tokens]:
        return
    if Gap.RESULTS in trajectory.gaps or trajectory.structural_gaps:
        return
    first: dict[str | None, tuple[int, int, int]] = {}
    reported = set()
    read = 0
    for index, step in enumerate(trajectory.steps):
        tokens = step.input_tokens or step.tokens
        if step.kind == "llm_call" and tokens:
            since, tokens_then, read_then = first.setdefault(step.actor, (index, tokens, read))
            growth, explained = tokens - tokens_then, read - read_then
            if growth > max(settings.factor * explained, settings.min_tokens) and step.actor not in reported:
                reported.add(step.actor)
                message = (
                    f"the input of {step.actor or 'an unnamed agent'} grew from {tokens_then:,} tokens at step {since}"
                    f" to {tokens:,} at step {index}, while the run read about {explained:,}"
                )
                yield Hit(message, [since, index], step.actor)
        # By bytes, which holds for any script, and on the generous side.
        text = f"{step.output or ''}{step.error or ''}{as_text(step.args) if step.args else ''}"
        read += max(step.output_tokens or 0, len(text.encode(errors="replace")) // 3)
