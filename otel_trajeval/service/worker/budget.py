"""The judge's budget in the service: shared counters, thinning, and their metrics."""

import asyncio
import sqlite3
from collections.abc import Sequence
from contextlib import suppress

from otel_trajeval.config.settings import ProcessorSettings
from otel_trajeval.judges.budget import SCALE, Account, amounts
from otel_trajeval.judges.judge import Usage
from otel_trajeval.judges.thinning import Thinner
from otel_trajeval.queues.queue import Unavailable
from otel_trajeval.service.retry import retry_forever
from otel_trajeval.storage.counters import Change, Counters
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.metrics import Metrics

_REFRESH_EVERY = 5


class RetryingCounters:
    """While the store is unavailable, nothing is reserved and so nothing is spent."""

    def __init__(self, counters: Counters) -> None:
        self._counters = counters

    async def add(self, changes: Sequence[Change]) -> bool:
        if any(change.limit is not None for change in changes):
            return await retry_forever(lambda: self._counters.add(changes))
        # A refund whose answer was lost may have been made. Losing it is safe, and repeating it is not.
        with suppress(Unavailable, sqlite3.Error):
            return await self._counters.add(changes)
        return False

    async def read(self, keys: Sequence[str]) -> list[int]:
        return await retry_forever(lambda: self._counters.read(keys))

    async def close(self) -> None:
        await self._counters.close()


class BudgetLimiter:
    def __init__(self, settings: ProcessorSettings, account: Account, counters: Counters, metrics: Metrics) -> None:
        judge = settings.judging
        limits = [] if judge.provider == "reference" else judge.budget.limits
        largest_call = amounts(Usage(judge.max_prompt_chars, judge.max_output_tokens), judge.price)
        thinner = Thinner(limits, largest_call, counters)
        self._thinner, self._thins = thinner if limits else None, bool(limits) and judge.budget.thin
        share = settings.sampling.percentage / 100
        metrics.observe(names.JUDGE_CALLS, lambda: account.calls)
        metrics.observe(names.JUDGE_TOKENS, lambda: account.tokens)
        metrics.observe(names.JUDGE_COST, lambda: account.cost if judge.price else {})
        metrics.observe(names.JUDGE_RATE, lambda: share * (thinner.probability if self._thins else 1))
        metrics.observe(names.BUDGET_LIMIT, lambda: {(u, p): amount / SCALE[u] for u, p, amount in limits})
        metrics.observe(names.BUDGET_SPENT, lambda: thinner.spent)
        for reason in ("thinned", "exhausted"):
            metrics.count(names.JUDGE_SKIPPED, reason, 0)

    async def admit(self, trace_id: str) -> float | None:
        """The probability with which it was admitted, or None."""
        return await self._thinner.admit(trace_id) if self._thinner and self._thins else 1

    async def watch(self) -> None:
        """Keeps the gauges true while other workers spend, and when a new period begins."""
        while True:
            if self._thinner:
                await self._thinner.refresh()
            await asyncio.sleep(_REFRESH_EVERY)
