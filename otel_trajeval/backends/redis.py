"""What replicas share in Redis. Every key expires, and its name holds the version of its value's format."""

import math
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
import redis
import redis.asyncio
from redis.asyncio.retry import Retry as AsyncRetry
from redis.backoff import NoBackoff
from redis.retry import Retry

from otel_trajeval.checks.ledger import LedgerUnavailable, Tally, TallyChange, Write
from otel_trajeval.queues.queue import Claim, Unavailable
from otel_trajeval.queues.settings import RedisSettings
from otel_trajeval.storage.counters import LIFETIME, Change

T = TypeVar("T")

_TIMEOUT = 3
_LEDGER_TIMEOUT = 0.25
_LEDGER_BACKOFF = 5  # seconds for which a failure answers at once

# An empty value marks a finished run.
_ACQUIRE = """
local holder = redis.call('GET', KEYS[1])
if holder == '' then return 'done' end
if holder and holder ~= ARGV[1] then return 'held' end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 'granted'"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"
_PROBE = "for _, key in ipairs(KEYS) do redis.call('SET', key, '', 'PX', 1000) end"
_RECORD = """
local held = {}
for index, key in ipairs(KEYS) do
    redis.call('SET', key, ARGV[index + 1], 'NX', 'PX', ARGV[1])
    held[index] = redis.call('GET', key)
end
return held"""
# A tally has three keys: its version, its values by time, and its values by expiry. The plan's numbers are text.
_UPDATE = """
local plan = cjson.decode(ARGV[1])
local now = redis.call('TIME')
now = now[1] * 1000 + math.floor(now[2] / 1000)
-- The client sends it again when an answer is lost.
if redis.call('EXISTS', plan.done) == 1 then return 1 end
for _, change in ipairs(plan.changes) do
    if change.version ~= cjson.null and (redis.call('GET', change.keys[1]) or '') ~= change.version then return 0 end
end
for _, write in ipairs(plan.writes) do
    if redis.call('EXISTS', write[1]) == 1 then return 0 end
end
redis.call('SET', plan.done, '', 'EX', 10)
for _, key in ipairs(plan.freed) do redis.call('DEL', key) end
for _, write in ipairs(plan.writes) do redis.call('SET', write[1], write[2], 'PX', write[3]) end
for _, change in ipairs(plan.changes) do
    local version, by_time, by_expiry = unpack(change.keys)
    for _, gone in ipairs({change.removed, redis.call('ZRANGEBYSCORE', by_expiry, '-inf', now)}) do
        for _, value in ipairs(gone) do
            redis.call('ZREM', by_time, value)
            redis.call('ZREM', by_expiry, value)
        end
    end
    for value, at in pairs(change.added) do
        redis.call('ZADD', by_time, at, value)
        redis.call('ZADD', by_expiry, now + change.lifetime, value)
    end
    redis.call('SET', version, plan.version)
    for _, key in ipairs(change.keys) do redis.call('PEXPIRE', key, change.lifetime) end
end
return 1"""
# The first key marks the operation as done, as the client sends it again when an answer is lost.
_ADD = """
if redis.call('EXISTS', KEYS[1]) == 1 then return 1 end
for index = 2, #KEYS do
    local amount, limit = tonumber(ARGV[2 * index - 2]), tonumber(ARGV[2 * index - 1])
    if limit and tonumber(redis.call('GET', KEYS[index]) or 0) + amount > limit then return 0 end
end
redis.call('SET', KEYS[1], '', 'EX', 60)
for index = 2, #KEYS do
    if redis.call('INCRBY', KEYS[index], ARGV[2 * index - 2]) < 0 then redis.call('SET', KEYS[index], 0) end
    redis.call('EXPIRE', KEYS[index], ARGV[1])
end
return 1"""


def _milliseconds(seconds: float) -> int:
    return max(1, math.ceil(seconds * 1000))


def _options(settings: RedisSettings, timeout: float) -> dict[str, Any]:
    return {"password": settings.password, "socket_timeout": timeout, "socket_connect_timeout": timeout}


def _describe(settings: RedisSettings, error: Exception) -> str:
    if isinstance(error, redis.AuthenticationError):
        return f"Redis at {settings.address} refused the user name or password"
    if isinstance(error, redis.ResponseError):
        # Some versions of the client move the server's code from the text to the error's class.
        if re.search(
            r"Moved|MOVED|Cluster|CLUSTER|CROSSSLOT|cluster mode", f"{type(error).__name__} {str(error)[:60]}"
        ):
            return f"Redis at {settings.address} is in cluster mode, which is not supported; use a single primary"
        # An error about a command can quote its arguments, and one command holds the password.
        return f"Redis at {settings.address} answered: {str(error).partition(', with args')[0][:200]}"
    return f"Redis at {settings.address} is unreachable"


class SharedStore:
    """Leases and the budget's counters for workers, and the closed runs of Kafka receivers."""

    def __init__(self, settings: RedisSettings) -> None:
        self._settings = settings
        self._lease, self._closed = f"{settings.key_prefix}lease:1:", f"{settings.key_prefix}closed:1:"
        self._counter = f"{settings.key_prefix}counter:1:"
        # One retry replaces a connection that a restart of Redis broke.
        pool = redis.asyncio.BlockingConnectionPool.from_url(
            settings.url, max_connections=16, retry=AsyncRetry(NoBackoff(), 1), **_options(settings, _TIMEOUT)
        )
        self._client: Any = redis.asyncio.Redis.from_pool(pool)

    async def acquire(self, key: str, owner: str, seconds: float) -> Claim:
        with self._translated():
            answer = await self._client.eval(_ACQUIRE, 1, self._lease + key, owner, _milliseconds(seconds))
        claim: Claim = answer.decode()
        return claim

    async def release(self, key: str, owner: str) -> None:
        with self._translated():
            await self._client.eval(_RELEASE, 1, self._lease + key, owner)

    async def complete(self, key: str, seconds: float) -> None:
        with self._translated():
            await self._client.set(self._lease + key, "", px=_milliseconds(seconds))

    async def add(self, changes: Sequence[Change]) -> bool:
        keys = [self._counter + key for key in (f"done:{os.urandom(12).hex()}", *(change.key for change in changes))]
        values = [value for _, amount, limit in changes for value in (amount, "" if limit is None else limit)]
        with self._translated():
            return bool(await self._client.eval(_ADD, len(keys), *keys, LIFETIME, *values))

    async def read(self, keys: Sequence[str]) -> list[int]:
        with self._translated():
            return [int(value or 0) for value in await self._client.mget([self._counter + key for key in keys])]

    async def share_closed(self, records: Sequence[tuple[str, bytes]], seconds: float) -> None:
        pipeline = self._client.pipeline(transaction=False)
        for key, record in records:
            pipeline.set(self._closed + key, record, px=_milliseconds(seconds))
        with self._translated():
            await pipeline.execute()

    async def closed(self, keys: Sequence[str]) -> dict[str, bytes]:
        with self._translated():
            records = await self._client.mget([self._closed + key for key in keys]) if keys else []
        return {key: record for key, record in zip(keys, records, strict=True) if record}

    async def check(self) -> None:
        """A script that writes two keys: a full or read-only Redis still answers PING, and a cluster takes one key."""
        keys = [f"{self._settings.key_prefix}probe:{number}" for number in (1, 2)]
        with self._translated():
            await self._client.eval(_PROBE, len(keys), *keys)

    async def close(self) -> None:
        await self._client.aclose()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (redis.RedisError, OSError) as error:
            raise Unavailable(_describe(self._settings, error)) from None


class RedisLedger:
    """It is called between requests, so after a failure it leaves Redis alone for a while."""

    def __init__(self, settings: RedisSettings, clock: Callable[[], float] = time.monotonic) -> None:
        self._settings, self._clock = settings, clock
        self._prefix, self._tally = f"{settings.key_prefix}ledger:1:", f"{settings.key_prefix}tally:1:"
        retry = Retry(NoBackoff(), 1, (redis.ConnectionError,))
        self._client: Any = redis.Redis.from_url(
            settings.url, decode_responses=True, retry=retry, **_options(settings, _LEDGER_TIMEOUT)
        )
        self._retry_at, self._failure = -math.inf, ""

    def record(self, entries: Mapping[str, str], seconds: float) -> dict[str, str]:
        arguments = [*(self._prefix + key for key in entries), _milliseconds(seconds), *entries.values()]
        held = self._call(lambda: self._client.eval(_RECORD, len(entries), *arguments)) if entries else []
        return dict(zip(entries, held, strict=True))

    def look_up(self, keys: Sequence[str]) -> dict[str, str]:
        held = self._call(lambda: self._client.mget([self._prefix + key for key in keys])) if keys else []
        return {key: value for key, value in zip(keys, held, strict=True) if value is not None}

    def tally(self, key: str, since: float, until: float, most: int) -> Tally:
        version_key, by_time, _ = self._keys_of(key)
        reads = self._client.pipeline().get(version_key).zrevrangebyscore(by_time, until, since, start=0, num=most)
        version, values = self._call(reads.execute)
        return Tally(version or "", values[::-1])

    def update(self, changes: Sequence[TallyChange], writes: Sequence[Write] = (), freed: Sequence[str] = ()) -> bool:
        version = os.urandom(12).hex()
        plan: dict[str, Any] = {
            "version": version,
            "done": f"{self._tally}done:{version}",
            "freed": [self._prefix + key for key in freed],
            "writes": [(self._prefix + one.key, one.value, str(_milliseconds(one.seconds))) for one in writes],
            "changes": [
                {
                    "keys": self._keys_of(change.key),
                    "version": change.version,
                    "added": {value: repr(at) for value, at in change.added.items()},
                    "removed": change.removed,
                    "lifetime": str(_milliseconds(change.seconds)),
                }
                for change in changes
            ],
        }
        keys = [plan["done"], *plan["freed"], *(write[0] for write in plan["writes"])]
        keys += [key for change in plan["changes"] for key in change["keys"]]
        return bool(self._call(lambda: self._client.eval(_UPDATE, len(keys), *keys, msgspec.json.encode(plan))))

    def close(self) -> None:
        self._client.close()

    def _keys_of(self, tally: str) -> list[str]:
        return [f"{self._tally}{tally}:{part}" for part in ("version", "times", "expiries")]

    def _call(self, command: Callable[[], T]) -> T:
        if self._clock() >= self._retry_at:
            try:
                return command()
            except (redis.RedisError, OSError) as error:
                self._retry_at, self._failure = self._clock() + _LEDGER_BACKOFF, _describe(self._settings, error)
        raise LedgerUnavailable(self._failure)
