"""What only Redis can get wrong."""

import signal
import time
from contextlib import closing

import pytest
from redis import Redis

from otel_trajeval.backends.redis import RedisLedger, SharedStore
from otel_trajeval.checks.ledger import LedgerUnavailable
from otel_trajeval.documents import Secret
from otel_trajeval.queues.queue import Unavailable
from otel_trajeval.queues.settings import RedisSettings
from tests.services import programs


async def test_replicas_see_each_others_keys_and_every_key_expires(redis):
    settings = RedisSettings(Secret(redis.url))
    stores, ledgers = [SharedStore(settings) for _ in "ab"], [RedisLedger(settings) for _ in "ab"]
    await stores[0].acquire("held", "a", 600)
    await stores[0].complete("done", 600)
    await stores[0].share_closed([("run", b"record")], 600)
    ledgers[0].record({"write": "first"}, 600)
    assert await stores[1].closed(["run", "other"]) == {"run": b"record"}
    assert ledgers[1].record({"write": "second"}, 600) == {"write": "first"}
    with Redis.from_url(redis.url) as client:
        assert [0 < client.ttl(key) <= 600 for key in client.scan_iter()] == [True] * 4
    for store, ledger in zip(stores, ledgers, strict=True):
        await store.close()
        ledger.close()


def test_the_ledger_leaves_a_hung_redis_alone_for_a_while(redis):
    now = 0
    with closing(RedisLedger(RedisSettings(Secret(redis.url)), lambda: now)) as ledger:
        ledger.record({"write": "first"}, 600)
        redis.process.send_signal(signal.SIGSTOP)
        with pytest.raises(LedgerUnavailable, match="is unreachable"):
            ledger.look_up(["write"])
        redis.process.send_signal(signal.SIGCONT)
        with pytest.raises(LedgerUnavailable):
            ledger.look_up(["write"])
        now = 6
        assert ledger.look_up(["write"]) == {"write": "first"}


async def test_a_wrong_password_is_named_and_not_quoted(redis):
    with Redis.from_url(redis.url) as client:
        client.config_set("requirepass", "right")
    store = SharedStore(RedisSettings(Secret(f"redis://:hunter2@{redis.address}")))
    with pytest.raises(Unavailable) as raised:
        await store.check()
    await store.close()
    assert str(raised.value) == f"Redis at {redis.address} refused the user name or password"


@pytest.mark.slow
async def test_a_cluster_fails_the_check_whatever_its_node_serves(redis, tmp_path):
    options = ["--cluster-enabled", "yes", "--cluster-port", programs.free_port()]
    with programs.Redis(tmp_path / "node", options=options) as node, Redis.from_url(node.url) as client:

        async def assert_named(url):
            store = SharedStore(RedisSettings(Secret(url)))
            with pytest.raises(Unavailable, match="is in cluster mode, which is not supported"):
                await store.check()
            await store.close()

        await assert_named(node.url)
        client.execute_command("CLUSTER ADDSLOTS", *range(16384))
        while client.cluster("info")["cluster_state"] != "ok":
            time.sleep(0.05)
        assert client.set("one key", "is taken")
        await assert_named(node.url)
        await assert_named(f"redis://{node.address}/1")


async def test_a_full_redis_fails_the_check(redis):
    store = SharedStore(RedisSettings(Secret(redis.url)))
    await store.check()
    with Redis.from_url(redis.url) as client:
        client.config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match="maxmemory"):
        await store.check()
    await store.close()
