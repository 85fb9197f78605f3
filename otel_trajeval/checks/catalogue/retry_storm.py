import re
from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta

from otel_trajeval.checks.analysis.repeats import MANY, Seen, only_reads
from otel_trajeval.checks.check import Settings, check
from otel_trajeval.checks.hit import Hit, at
from otel_trajeval.checks.run import Run

_NUMBER = re.compile(r"\d+")
_SHARE = re.compile(r"\d ?%|\d(?: of |/)\d")


class StormSettings(Settings, frozen=True):
    max_retries: Annotated[int, Meta(ge=0)] = 3


@check("recovery", "fail", needs=["arguments"], only_with="repeat")
def retry_storm(run: Run, settings: StormSettings) -> Iterator[Hit]:
    """A failing call was retried more than three times, with no user message and no attempt at a fix in between.

    For example, a test that fails after each edit is not a storm, because any new call that may change something counts
    as an attempt at a fix. A pause does not count, and no call counts as a fix for a read's transient error. If the
    error reports growing progress, the calls are treated as polling. In a run that may lack steps, fewer than ten calls
    are `unknown`, unless they are reads with transient errors.

    Cannot see: retries inside a tool or an HTTP client.
    """
    if len(run.calls) <= settings.max_retries + 1:
        return
    chains: list[list[Seen]] = []
    failing: dict[tuple[int, str | None, str | None, bytes | None], list[Seen]] = {}
    for seen in run.repeats.calls:
        key = (seen.turn, seen.call.step.actor, seen.call.step.name, seen.call.key)
        chain = failing.pop(key, [])
        if not chain or _is_progress(chain[-1], seen):
            chains.append(chain := [])
        chain.append(seen)
        if seen.call.cause:
            failing[key] = chain
    for chain in chains:
        if len(chain) - 1 > settings.max_retries:
            first, steps = chain[0].call, [seen.call.index for seen in chain]
            unknown = first.key is None or not all(seen.call.certain for seen in chain) or _may_hide_a_fix(run, chain)
            message = (
                f"{first.actor} {'may have ' * unknown}retried {first.tool} {len(chain) - 1} times, {at(steps)};"
                f" at most {settings.max_retries} retries are allowed"
            )
            yield Hit(message, steps, first.step.actor, first.step.name, f"{first.tool}:{len(chain) - 1}", unknown)


def _is_outage(seen: Seen) -> bool:
    return seen.call.cause == "transient" and only_reads(seen.call)


def _is_progress(failed: Seen, again: Seen) -> bool:
    if _is_outage(failed):
        return False
    if again.actions > failed.actions + failed.is_action:
        return True
    before, after = failed.result or "", again.result or ""
    is_count = failed.call.cause != "transient" and _SHARE.search(after) is not None
    return is_count and before != after and _NUMBER.sub("", before) == _NUMBER.sub("", after)


def _may_hide_a_fix(run: Run, chain: list[Seen]) -> bool:
    if len(chain) >= MANY or all(map(_is_outage, chain[:-1])):
        return False
    return run.may_lack_steps or chain[0].hidden_actions != chain[-1].hidden_actions
