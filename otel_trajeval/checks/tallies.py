"""The calls that a limit counts, and what they add up to in the window that ends at each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

import msgspec
from msgspec import Struct

from otel_trajeval.checks.hit import Culprit

UNIT = 10**9  # amounts are whole billionths, so that 0.1 and 0.2 do not exceed 0.3


class Use(Struct, array_like=True):
    """One call. Stored in the ledger: add fields only at the end, with defaults."""

    culprit: Culprit  # not sure when the call may have had no effect
    name: str  # tells it from the other calls of its trace
    at: float  # 0 when no time was recorded
    amount: int | None  # None when it is not known
    arguments: str  # a hash, or nothing when they are hidden
    mark: str  # a hash; calls that share one are one effect
    turn: int  # how often the user had spoken in its run
    is_reserved: bool = False  # the guard allowed it, and no span has shown it yet
    blamed: list[str] = []  # later calls that were checked first, and that this one put over the limit

    @property
    def identity(self) -> str:
        return f"{self.culprit.trace_id}:{self.name}"

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()


decode_use = msgspec.json.Decoder(Use).decode


def as_uncertain(value: str) -> str:
    use = decode_use(value)
    use.culprit.is_sure = False
    return use.encode()


class Total(NamedTuple):
    at_least: int
    at_most: float


def distinct(uses: list[Use]) -> list[Use]:
    """Of the calls that are one effect, the first that surely had it."""
    firsts = {use.mark: use for use in reversed(uses) if use.mark}
    firsts |= {use.mark: use for use in reversed(uses) if use.mark and use.culprit.is_sure}
    return [use for use in uses if not use.mark or firsts[use.mark] is use] if firsts else uses


def total_of(uses: Iterable[Use]) -> Total:
    at_least, at_most = 0, 0
    is_open = False
    for use in uses:
        at_least += (use.amount or 0) * use.culprit.is_sure
        at_most += use.amount or 0
        is_open |= use.amount is None
    return Total(at_least, inf if is_open else at_most)


def running_totals(uses: list[Use], window: float) -> Iterator[tuple[Use, Total]]:
    """For uses in order. Calls with no time are known to share a window only within one turn of one run."""
    at_least = Counter[object]()
    at_most = unknown = oldest = 0

    def count(use: Use, sign: int) -> object:
        nonlocal at_most, unknown
        group = None if use.at else (use.culprit.trace_id, use.turn)
        at_least[group] += sign * (use.amount or 0) * use.culprit.is_sure
        at_most += sign * (use.amount or 0)
        unknown += sign * (use.amount is None)
        return group

    for use in uses:
        while use.at - uses[oldest].at >= window:
            count(uses[oldest], -1)
            oldest += 1
        group = count(use, 1)
        yield use, Total(at_least[group], inf if unknown else at_most)
