import asyncio

from otel_trajeval.storage.batching import Batcher


def recording(trips):
    async def double(items):
        trips.append(items)
        await asyncio.sleep(0)
        if 0 in items:
            raise OSError("no room")
        return [2 * item for item in items]

    return Batcher(double)


async def test_callers_share_a_trip_and_each_gets_its_own_result():
    batcher = recording(trips := [])
    assert await asyncio.gather(*map(batcher.do, (1, 2, 3))) == [2, 4, 6]
    assert trips == [[1, 2, 3]]


async def test_a_failure_reaches_every_caller_of_its_trip_and_no_later_one():
    batcher = recording([])
    outcomes = await asyncio.gather(batcher.do(0), batcher.do(1), return_exceptions=True)
    assert [str(outcome) for outcome in outcomes] == ["no room"] * 2
    assert await batcher.do(2) == 4


async def test_a_cancelled_caller_costs_the_others_nothing():
    batcher = recording([])
    leaving, staying = (asyncio.create_task(batcher.do(item)) for item in (1, 2))
    await asyncio.sleep(0)
    leaving.cancel()
    assert await staying == 4
