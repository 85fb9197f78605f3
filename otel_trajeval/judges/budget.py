"""A hard limit on what the judge spends. A call's worst case is reserved before it, and the rest given back after."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct

from otel_trajeval.judges.judge import OverBudget, Usage
from otel_trajeval.policy.format import Price
from otel_trajeval.storage.counters import Change, Counters

Unit = Literal["tokens", "cost"]
Period = Literal["hour", "day"]
SECONDS: dict[Period, int] = {"hour": 3600, "day": 86_400}
SCALE: dict[Unit, int] = {"tokens": 1, "cost": 10**6}  # money is counted in millionths

_Tokens = Annotated[int, Meta(ge=1, le=10**15)] | None
_Money = Annotated[float, Meta(gt=0, le=10**9)] | None


class Limit(NamedTuple):
    unit: Unit
    period: Period
    amount: int


class BudgetSettings(Struct, frozen=True):
    tokens_per_hour: _Tokens = None
    tokens_per_day: _Tokens = None
    cost_per_hour: _Money = None
    cost_per_day: _Money = None
    thin: bool = True  # False judges every run until the budget is gone

    @property
    def limits(self) -> list[Limit]:
        given = {(unit, period): getattr(self, f"{unit}_per_{period}") for unit in SCALE for period in SECONDS}
        return [Limit(*key, round(amount * SCALE[key[0]])) for key, amount in given.items() if amount]


def spent_key(unit: Unit, period: Period, now: float) -> str:
    """Hours and days are those of UTC."""
    return f"spent:{unit}:{period}:{int(now // SECONDS[period])}"


def amounts(usage: Usage, price: Price | None) -> dict[Unit, int]:
    cost = usage.input_tokens * price.input + usage.output_tokens * price.output if price else 0
    return {"tokens": usage.input_tokens + usage.output_tokens, "cost": math.ceil(cost)}


class Reservation:
    used: Usage | None = None  # while it is unknown, the whole reservation stands


class Account:
    """What this process has spent, and its share in the budget that all of them draw on."""

    def __init__(
        self, budget: BudgetSettings, price: Price | None, counters: Counters, clock: Callable[[], float] = time.time
    ) -> None:
        self._limits = {(limit.unit, limit.period): limit.amount for limit in budget.limits}
        self._price, self._counters, self._clock = price, counters, clock
        self._open: set[asyncio.Future[None]] = set()
        self._reserving = asyncio.Lock()
        self.calls: Counter[str] = Counter()  # by result: `ok`, or the error's kind
        self.tokens: Counter[str] = Counter()

    @property
    def cost(self) -> float:
        return amounts(Usage(self.tokens["input"], self.tokens["output"]), self._price)["cost"] / SCALE["cost"]

    @asynccontextmanager
    async def reserving(self, most: Usage) -> AsyncIterator[Reservation]:
        """Raises `OverBudget`. If the process dies inside, the reservation is never given back."""
        reserved, reservation = amounts(most, self._price), Reservation()
        began = await self._reserve(reserved) if self._limits else 0
        settled = asyncio.get_running_loop().create_future()
        self._open.add(settled)
        try:
            yield reservation
        finally:
            try:
                if reservation.used is not None:
                    self.tokens.update(input=reservation.used.input_tokens, output=reservation.used.output_tokens)
                if reservation.used is not None and self._limits:
                    used = amounts(reservation.used, self._price)
                    refund = {unit: used[unit] - reserved[unit] for unit in used}
                    await self._counters.add(self._changes(refund, began, capped=False))
            finally:
                self._open.discard(settled)
                settled.set_result(None)

    async def _reserve(self, reserved: dict[Unit, int]) -> float:
        """In turn, or small runs would overtake large ones."""
        async with self._reserving:
            while True:
                now, unsettled = self._clock(), [*self._open]
                if await self._counters.add(self._changes(reserved, now, capped=True)):
                    return now
                if not unsettled:
                    raise OverBudget
                # Most of a reservation comes back.
                await asyncio.wait(unsettled, return_when=asyncio.FIRST_COMPLETED)

    def _changes(self, amount: dict[Unit, int], now: float, *, capped: bool) -> list[Change]:
        return [
            Change(spent_key(unit, period, now), amount[unit], self._limits.get((unit, period)) if capped else None)
            for unit in amount
            for period in SECONDS
        ]
