"""Counts what each check says of each run under two policies, and estimates what could not be looked at."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from msgspec import Struct

from otel_trajeval.history import RowFinding
from otel_trajeval.model import Finding, Level
from otel_trajeval.stats.population import count_interval

Levels = dict[str, Level]  # the gravest finding of each check that has one
Unseen = Literal["undecided", "unseen"]  # its redacted content could not decide, or it has none

MIN_SAMPLE = 30  # runs, below which a sample that shows no move says nothing
RANKS: dict[str | None, int] = {None: 0, "unknown": 1, "warn": 2, "fail": 3, "critical": 4}
ALTERED = "altered"  # the stratum of runs that no content could decide, since a name of theirs was redacted
_EXAMPLES = 3


def levels_of(findings: Iterable[Finding | RowFinding]) -> Levels:
    return {one.check: one.level for one in sorted(findings, key=lambda one: RANKS[one.level])}


def is_found(level: str | None) -> bool:
    return level in ("warn", "fail", "critical")


class Move(Struct, kw_only=True):
    """Every count is of runs. When it is not `exact`, `after`, `gained`, `lost` and `regraded` are estimates."""

    check: str
    before: int
    after: int
    exact: bool
    low: int  # the 95% interval of `after`, widened by the undecided runs
    high: int
    gained: int
    lost: int
    regraded: int  # found under both policies, at different levels
    level: Level | None  # the gravest that the new policy gave to a gained or regraded run
    inconclusive: int  # the new policy would have left them `unknown`, and the old did not
    need_content: int  # their paths could not decide
    with_content: int  # of those, the ones that the estimate rests on
    undecided: int  # of those, the ones that their stored content could not decide either
    altered: int  # undecided, because the check reads a name or an id that history holds redacted or cut
    examples: list[str]  # trace ids: the gained, then the lost, then the rest
    lost_examples: list[str]

    @property
    def moves(self) -> bool:
        return bool(self.examples)

    @property
    def is_blind(self) -> bool:
        return not self.moves and not self.exact and self.with_content - self.undecided < MIN_SAMPLE


class Backtest(Struct):
    runs: int
    checks: list[Move]  # those that move or may have, the largest move first
    notes: list[str] = []


class Example(NamedTuple):
    """The greatest is the best."""

    has_content: bool
    time: float
    trace_id: str


class _Stratum(Struct):
    total: int = 0
    seen: int = 0
    flipped: int = 0
    regraded: int = 0
    undecided: int = 0

    def scaled(self, count: int) -> int:
        return round(count * self.total / self.seen) if count else 0


class Tally:
    """Of one check."""

    def __init__(self) -> None:
        self.before = 0
        self._inconclusive = 0
        self._level: Level | None = None
        # By whether the old policy found it, and by how the run came to be looked at.
        self._strata: dict[tuple[bool, str | None], _Stratum] = defaultdict(_Stratum)
        self._examples: dict[str, list[Example]] = {kind: [] for kind in ("gained", "lost", "regraded", "open")}

    def add(self, old: Level | None, new: Level | Unseen | None, run: Example, stratum: str | None = None) -> None:
        """A run that needed content has a `stratum`, in which every run was equally likely to keep it."""
        counts = self._strata[is_found(old), stratum]
        counts.total += 1
        counts.seen += new != "unseen"
        if new in (old, "unseen"):
            return
        self._inconclusive += new == "unknown"
        if new == "undecided":
            counts.undecided += 1
            kind = "open"
        elif is_found(old) != is_found(new):
            counts.flipped += 1
            kind = "lost" if is_found(old) else "gained"
        elif is_found(new):
            counts.regraded += 1
            kind = "regraded"
        elif new == "unknown":
            kind = "open"
        else:
            return
        if new in ("warn", "fail", "critical") and RANKS[new] > RANKS[self._level]:
            self._level = new
        self._examples[kind] = sorted([*self._examples[kind], run], reverse=True)[:_EXAMPLES]

    def move(self, check: str) -> Move:
        low = high = self.before
        flipped = {False: 0, True: 0}
        open_ones = sum(one.seen < one.total for one in self._strata.values())
        for (was_found, _), one in self._strata.items():
            confidence = 1 - 0.05 / max(open_ones, 1)
            least = count_interval(one.flipped, one.seen, one.total, confidence)[0]
            most = count_interval(one.flipped + one.undecided, one.seen, one.total, confidence)[1]
            low, high = (low - most, high - least) if was_found else (low + least, high + most)
            flipped[was_found] += one.scaled(one.flipped)
        of_content = [one for (_, stratum), one in self._strata.items() if stratum not in (None, ALTERED)]
        altered = sum(one.total for (_, stratum), one in self._strata.items() if stratum == ALTERED)
        examples = {kind: [run.trace_id for run in runs] for kind, runs in self._examples.items()}
        return Move(
            check=check,
            before=self.before,
            after=self.before + flipped[False] - flipped[True],
            exact=not altered and not any(one.undecided or one.seen < one.total for one in of_content),
            low=low,
            high=high,
            gained=flipped[False],
            lost=flipped[True],
            regraded=sum(one.scaled(one.regraded) for one in self._strata.values()),
            level=self._level,
            inconclusive=self._inconclusive,
            need_content=sum(one.total for one in of_content),
            with_content=sum(one.seen for one in of_content),
            undecided=sum(one.undecided for one in of_content),
            altered=altered,
            examples=[run for runs in examples.values() for run in runs][: 2 * _EXAMPLES],
            lost_examples=examples["lost"],
        )


def result_of(runs: int, tallies: dict[str, Tally], notes: Iterable[str] = ()) -> Backtest:
    moves = [move for check, tally in tallies.items() if (move := tally.move(check)).moves or not move.exact]
    return Backtest(runs, sorted(moves, key=lambda one: (-one.gained - one.lost - one.regraded, one.check)), [*notes])
