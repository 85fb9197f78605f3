import asyncio
import json
import math
import random
from collections import Counter

import pytest

from otel_trajeval.judges.budget import Account, BudgetSettings, amounts, spent_key
from otel_trajeval.judges.judge import OverBudget, Usage
from otel_trajeval.judges.thinning import Thinner
from otel_trajeval.policy.format import Price
from tests.judges.apis import answering, fault, judged, reply, settings_for
from tests.support.cli import trajeval
from tests.support.recordings import recording
from tests.support.service import write_config

HOUR, DAY = 3600, 86_400


class Tally:
    """Counters with no thread behind them, so that days pass quickly, and a clock."""

    def __init__(self):
        self.values, self.now = Counter(), 100 * DAY

    def clock(self):
        return self.now

    async def add(self, changes):
        if any(limit is not None and self.values[key] + amount > limit for key, amount, limit in changes):
            return False
        self.values.update({key: amount for key, amount, _ in changes})
        return True

    async def read(self, keys):
        return [self.values[key] for key in keys]

    def spent(self, period="hour", unit="tokens"):
        return self.values[spent_key(unit, period, self.now)]


async def spend(account, most, used):
    try:
        async with account.reserving(Usage(most)) as reservation:
            await asyncio.sleep(0)
            reservation.used = used and Usage(used)
    except OverBudget:
        return False
    return True


async def test_the_worst_case_is_reserved_and_what_was_not_used_comes_back():
    tally = Tally()
    account = Account(BudgetSettings(tokens_per_hour=1000), None, tally, tally.clock)
    async with account.reserving(Usage(600, 100)) as reservation:
        assert tally.spent() == 700
        reservation.used = Usage(80, 20)
    assert tally.spent() == 100
    assert await spend(account, 500, None)
    assert (tally.spent(), await spend(account, 401, 1), await spend(account, 400, 1)) == (600, False, True)


async def test_calls_wait_for_each_others_refunds():
    tally = Tally()
    account = Account(BudgetSettings(tokens_per_hour=1000), None, tally, tally.clock)
    assert sum(await asyncio.gather(*(spend(account, 600, 100) for _ in range(9)))) == 5


async def test_the_hour_and_the_day_both_hold_and_a_refund_goes_to_its_own_hour():
    tally = Tally()
    account = Account(BudgetSettings(tokens_per_hour=100, tokens_per_day=200), None, tally, tally.clock)
    async with account.reserving(Usage(100)) as reservation:
        tally.now, reservation.used = tally.now + HOUR, Usage(50)
    assert [await spend(account, amount, amount) for amount in (100, 1)] == [True, False]
    tally.now += HOUR
    assert [await spend(account, amount, amount) for amount in (51, 50)] == [False, True]
    tally.now += DAY
    assert await spend(account, 100, 100)


async def test_a_budget_in_money():
    tally = Tally()
    account = Account(BudgetSettings(cost_per_day=1), Price(input=2, output=8), tally, tally.clock)
    assert [await spend(account, 200_000, 200_000) for _ in range(3)] == [True, True, False]
    assert (account.cost, amounts(Usage(1000, 100), Price(input=2, output=8))["cost"]) == (0.8, 2800)


async def test_no_call_is_made_that_the_budget_cannot_cover_and_each_retry_is_reserved():
    with answering(fault(504)) as server:
        error, _ = await judged(settings_for(server.url, budget={"tokens_per_day": 2000}))
        assert (error.kind, len(server.requests)) == ("budget", 0)
        # A gateway's timeout may have been billed, and one attempt reserves about 5,500.
        error, _ = await judged(settings_for(server.url, budget={"tokens_per_day": 13_000}))
        assert (error.kind, len(server.requests)) == ("budget", 2)


async def test_a_refused_call_costs_nothing():
    with answering(*[fault(429)] * 4, reply("openai")) as server:
        verdict, _ = await judged(settings_for(server.url, budget={"tokens_per_day": 7000}))
    assert verdict.economy == 3


async def simulate(budget, runs_in_hour, hours):
    """A tenth of the runs are ten times as dear. Returns each run's hour, whether it is dear, and its fate."""
    tally, rng, log = Tally(), random.Random(1), []
    account = Account(budget, None, tally, tally.clock)
    thinner, began = Thinner(budget.limits, {"tokens": 1500}, tally, tally.clock), tally.now
    for hour in range(hours):
        for moment in sorted(rng.uniform(0, HOUR) for _ in range(runs_in_hour(hour % 24))):
            tally.now, cost = began + hour * HOUR + moment, 1000 if rng.random() < 0.1 else 100
            is_admitted = await thinner.admit(f"{rng.getrandbits(128):032x}") is not None
            fate = "thinned" if not is_admitted else "judged" if await spend(account, cost + 500, cost) else "exhausted"
            log.append((hour + moment / HOUR, cost == 1000, fate))
    return log, tally


def judged_share(log):
    return sum(fate == "judged" for *_, fate in log) / len(log)


async def test_an_hours_budget_is_spread_over_the_hour_and_is_blind_to_the_run():
    log, tally = await simulate(BudgetSettings(tokens_per_hour=80_000), lambda _: 1600, 2)
    second = [entry for entry in log if entry[0] >= 1]
    quarters = [judged_share([entry for entry in second if int(entry[0] % 1 * 4) == n]) for n in range(4)]
    assert all(0.18 < share < 0.34 for share in quarters), quarters
    assert 72_000 < tally.spent() <= 80_000
    assert judged_share([entry for entry in log if entry[1]]) == pytest.approx(judged_share(log), abs=0.06)
    assert "exhausted" not in {fate for *_, fate in log}


@pytest.mark.slow
async def test_the_morning_does_not_spend_a_days_budget_and_a_daily_rhythm_gets_one_rate():
    log, tally = await simulate(
        BudgetSettings(tokens_per_day=700_000), lambda hour: round(600 - 450 * math.cos(hour / 24 * math.tau)), 48
    )
    shares = [judged_share([entry for entry in log if entry[0] // 6 == part]) for part in range(8)]
    assert min(shares[:4]) > 0.1, shares
    assert all(0.2 < share < 0.31 for share in shares[4:]), shares
    assert 665_000 < tally.spent("day") <= 700_000


async def test_a_budget_that_suffices_thins_nothing():
    log, _ = await simulate(BudgetSettings(tokens_per_hour=80_000), lambda _: 150, 2)
    assert judged_share(log) == 1


def test_validate_estimates_the_daily_cost(tmp_path):
    price, budget = {"input": 1, "output": 5}, {"cost_per_day": 10}
    judge = {"provider": "openai", "model": "m", "base_url": "http://127.0.0.1:1", "price": price, "budget": budget}
    command = ("validate", "--config", write_config(tmp_path, judge=judge), "--runs-per-day", 1_000_000)
    assert "The budget covers" in trajeval(*command).output
    run = recording("pydantic-ai-native/clean")
    daily = trajeval(*command, "--like", run, "--format", "json").objects[0]["daily"]
    with answering(reply("openai")) as server:
        trajeval("check", run, "--config", write_config(tmp_path, judge=judge | {"base_url": server.url}))
    tokens_in = sum(len(each["content"]) for each in json.loads(server.requests[0][2])["messages"]) / 3.5
    assert (daily["judged_runs"], daily["measured_runs"]) == (20_000, 1)
    assert daily["cost"] == pytest.approx(20_000 * (tokens_in * 1 + 200 * 5) / 1e6, rel=0.001)
    assert daily["budget_share"] == pytest.approx(10 / daily["cost"])
