from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from otel_trajeval.checks.call import Call
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, at
from otel_trajeval.checks.run import Run


class StormSettings(Settings, frozen=True):
    max_retries: Annotated[int, Meta(ge=0)] = 3


@check("recovery", "fail", needs=["arguments"])
def retry_storm(run: Run, settings: StormSettings) -> Iterator[Hit]:
    """A failing call was retried more than three times, with no word from the user between.

    Cannot see: retries inside a tool or an HTTP client.
    """
    if len(run.calls) <= settings.max_retries + 1:
        return
    calls = {call.index: call for call in run.calls}
    chains: list[list[Call]] = []
    failing: dict[tuple[str | None, str | None, bytes | None], list[Call]] = {}
    for index, step in enumerate(run.trajectory.steps):
        if step.kind == "user_message":
            failing = {}
        elif call := calls.get(index):
            key = (step.actor, step.name, call.key)
            chain = failing.pop(key, [])
            if not chain:
                chains.append(chain)
            chain.append(call)
            if call.cause:
                failing[key] = chain
    for chain in chains:
        if len(chain) - 1 > settings.max_retries:
            first, steps = chain[0], [call.index for call in chain]
            unknown = first.key is None or not all(call.certain for call in chain)
            message = (
                f"{first.actor} {'may have ' * unknown}retried {first.tool} {len(chain) - 1} times, {at(steps)};"
                f" at most {settings.max_retries} retries are allowed"
            )
            yield Hit(message, steps, first.step.actor, first.step.name, f"{first.tool}:{len(chain) - 1}", unknown)
