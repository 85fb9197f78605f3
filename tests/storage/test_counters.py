"""One contract for the budget's counters in SQLite and in Redis."""

import asyncio

import pytest

from otel_trajeval.backends.redis import SharedStore
from otel_trajeval.queues.settings import RedisSettings
from otel_trajeval.storage.counters import Change, SqliteCounters


@pytest.fixture(params=["sqlite", "redis"])
def connect(request, tmp_path):
    if request.param == "sqlite":
        return lambda: SqliteCounters(tmp_path / "budget.db")
    url = request.getfixturevalue("redis").url
    return lambda: SharedStore(RedisSettings(url=url))


async def test_changes_are_all_or_none_never_below_zero_and_outlive_their_process(connect):
    counters = connect()
    assert await counters.add([Change("a", 7, 10), Change("b", 10**15, 10**15)])
    assert not await counters.add([Change("c", 1), Change("a", 4, 10)])
    assert await counters.add([Change("a", 3, 10), Change("d", -5)])
    await counters.close()
    counters = connect()
    assert await counters.read(["a", "b", "c", "d"]) == [10, 10**15, 0, 0]
    granted = await asyncio.gather(*(counters.add([Change("e", 3, 50)]) for _ in range(40)))
    assert (sum(granted), await counters.read(["e"])) == (16, [48])
    await counters.close()
