"""One suite for every queue, lease store and ledger."""

import asyncio
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from otel_trajeval.backends.opening import open_leases, open_ledger, open_queue
from otel_trajeval.documents import Duration, Endpoint, Secret
from otel_trajeval.queues.settings import KafkaQueueSettings, QueueSettings, RedisSettings
from tests.services import topics

JOBS = [(f"run-{number}", f"job {number}".encode()) for number in range(12)]


@pytest.fixture(params=["sqlite", pytest.param("kafka", marks=pytest.mark.services)])
def queue_settings(request):
    if request.param == "sqlite":
        return QueueSettings()
    kafka, name = request.getfixturevalue("kafka"), uuid.uuid4().hex
    topics.create(kafka, name, f"{name}.dead", partitions=3)
    settings = KafkaQueueSettings(brokers=[Endpoint(kafka.address)], topic=name, group_id=name, timeout=Duration(60))
    return QueueSettings(kafka=settings, redis=RedisSettings(Secret(request.getfixturevalue("redis").url)))


@pytest.fixture(params=["sqlite", "redis"])
def store_settings(request):
    if request.param == "sqlite":
        return QueueSettings()
    return QueueSettings(redis=RedisSettings(Secret(request.getfixturevalue("redis").url)))


@pytest.fixture
async def restart(queue_settings, tmp_path):
    """Closes the queue, if one is open, and opens it again."""
    opened = []

    async def reopen():
        if opened:
            await opened.pop().close()
        opened.append(open_queue(queue_settings, tmp_path))
        return opened[0]

    yield reopen
    await opened.pop().close()


@pytest.fixture
async def queue(restart):
    return await restart()


@pytest.fixture
async def leases(store_settings, tmp_path):
    leases = open_leases(store_settings, tmp_path)
    yield leases
    await leases.close()


@pytest.fixture
def ledger(store_settings, tmp_path):
    ledger = open_ledger(store_settings, tmp_path)
    yield ledger
    ledger.close()


async def take(queue, count):
    taken = []
    while len(taken) < count:
        taken += await queue.receive(count - len(taken), 0.2)
    return taken


async def backlog_of(queue, jobs):
    while (backlog := await queue.backlog()).jobs != jobs:
        await asyncio.sleep(0.05)
    return backlog


def contents(deliveries):
    return sorted((delivery.key, delivery.payload) for delivery in deliveries)


async def test_each_job_is_handed_out_once_and_within_the_limit(queue):
    await queue.publish(JOBS)
    first = await take(queue, 5)
    assert len(first) == 5
    assert contents(first + await take(queue, 7)) == sorted(JOBS)
    assert await queue.receive(10, 0.05) == []


async def test_a_waiting_receiver_gets_a_later_job(queue):
    assert await queue.receive(1, 0.01) == []
    waiting = asyncio.create_task(take(queue, 1))
    await queue.publish(JOBS[:1])
    assert contents(await waiting) == JOBS[:1]


async def test_published_jobs_survive_a_restart(queue, restart):
    await queue.publish(JOBS)
    assert contents(await take(await restart(), len(JOBS))) == sorted(JOBS)


async def test_acknowledged_jobs_do_not_come_back(queue, restart):
    await queue.publish(JOBS)
    for delivery in reversed(await take(queue, len(JOBS))):
        await queue.acknowledge(delivery)
    queue = await restart()
    assert (await queue.backlog()).jobs == 0
    await queue.publish([("later", b"later")])
    assert contents(await take(queue, 1)) == [("later", b"later")]


async def test_an_unfinished_job_comes_back_though_later_ones_were_acknowledged(queue, restart):
    await queue.publish([("run", b"slow"), ("run", b"quick"), ("run", b"quick too")])
    slow, *quick = await take(queue, 3)
    for delivery in quick:
        await queue.acknowledge(delivery)
    assert contents(await take(await restart(), 1)) == contents([slow]) == [("run", b"slow")]


async def test_the_backlog_counts_and_dates_what_is_not_acknowledged(queue):
    assert (await queue.backlog()).oldest_age == 0
    before = time.time()
    await queue.publish(JOBS)
    deliveries = await take(queue, len(JOBS))
    assert 0 < (await backlog_of(queue, len(JOBS))).oldest_age <= time.time() - before + 0.001
    for delivery in deliveries:
        await queue.acknowledge(delivery)
    assert (await backlog_of(queue, 0)).oldest_age == 0


async def test_a_dead_letter_leaves_the_queue_and_is_replayed_once(queue, restart):
    await queue.publish([("run", b"\xff\x00")])
    await queue.dead_letter((await take(queue, 1))[0], "unreadable: née")
    queue = await restart()
    assert (await queue.backlog()).jobs == 0
    letters = await queue.dead_letters()
    assert [(letter.key, letter.payload, letter.reason) for letter in letters] == [
        ("run", b"\xff\x00", "unreadable: née")
    ]
    assert await queue.replay_dead_letters() == 1
    assert await queue.replay_dead_letters() == 0
    assert await queue.dead_letters() == []
    assert contents(await take(queue, 1)) == [("run", b"\xff\x00")]


async def test_one_of_many_rivals_gets_a_lease(leases):
    claims = await asyncio.gather(*(leases.acquire("run", f"worker {number}", 600) for number in range(40)))
    assert sorted(claims) == ["granted"] + ["held"] * 39


async def test_only_its_owner_renews_or_releases_a_lease(leases):
    assert await leases.acquire("run", "a", 600) == "granted"
    await leases.release("run", "b")
    assert await leases.acquire("run", "b", 600) == "held"
    assert await leases.acquire("run", "a", 600) == "granted"
    await leases.release("run", "a")
    assert await leases.acquire("run", "b", 600) == "granted"


async def test_a_finished_run_stays_done_for_everyone(leases):
    await leases.acquire("run", "a", 600)
    await leases.complete("run", 600)
    await leases.release("run", "a")
    assert [await leases.acquire("run", owner, 600) for owner in "ab"] == ["done", "done"]
    assert await leases.acquire("another", "b", 600) == "granted"


async def test_leases_and_marks_expire(leases):
    await leases.acquire("abandoned", "a", 0.05)
    await leases.complete("finished", 0.05)
    async with asyncio.timeout(30):
        for key in ("abandoned", "finished"):
            while await leases.acquire(key, "b", 600) != "granted":
                await asyncio.sleep(0.01)
    assert await leases.acquire("abandoned", "a", 600) == "held"


def test_the_ledger_keeps_the_first_value_of_each_key(ledger):
    assert ledger.record({"a": "first"}, 600) == {"a": "first"}
    assert ledger.record({"a": "second", "b": ""}, 600) == {"a": "first", "b": ""}
    assert ledger.look_up(["a", "b", "c"]) == {"a": "first", "b": ""}
    assert ledger.record({}, 600) == ledger.look_up([]) == {}


def test_rivals_agree_on_what_the_ledger_holds(ledger):
    with ThreadPoolExecutor(4) as pool:
        held = list(pool.map(lambda value: ledger.record({"a": value, "b": value}, 600), "wxyz"))
    assert held == [dict.fromkeys("ab", held[0]["a"])] * 4


def test_ledger_entries_expire(ledger):
    ledger.record({"a": "first"}, 0.05)
    while ledger.look_up(["a"]):
        time.sleep(0.01)
    assert ledger.record({"a": "second"}, 600) == {"a": "second"}
