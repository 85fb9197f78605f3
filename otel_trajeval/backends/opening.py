"""Opens what the settings name: Kafka and Redis where they are configured, and SQLite otherwise."""

from pathlib import Path

from otel_trajeval.checks.ledger import Ledger
from otel_trajeval.queues.queue import Leases, Queue
from otel_trajeval.queues.settings import QueueSettings, require_clients
from otel_trajeval.queues.sqlite import SqliteLeases, SqliteQueue
from otel_trajeval.storage.counters import Counters, SqliteCounters
from otel_trajeval.storage.ledger import SqliteLedger


def open_queue(settings: QueueSettings, storage: Path) -> Queue:
    if settings.kafka is None:
        return SqliteQueue(storage / "queue.db", settings.max_size)
    require_clients("the Kafka queue")
    from otel_trajeval.backends.kafka.queue import KafkaQueue

    return KafkaQueue(settings.kafka)


def open_leases(settings: QueueSettings, storage: Path) -> Leases:
    if settings.redis is None:
        return SqliteLeases(storage / "leases.db")
    require_clients("Redis")
    from otel_trajeval.backends.redis import SharedStore

    return SharedStore(settings.redis)


def open_counters(settings: QueueSettings, storage: Path) -> Counters:
    if settings.redis is None:
        return SqliteCounters(storage / "budget.db")
    require_clients("Redis")
    from otel_trajeval.backends.redis import SharedStore

    return SharedStore(settings.redis)


def open_ledger(settings: QueueSettings, storage: Path) -> Ledger:
    if settings.redis is None:
        return SqliteLedger(storage / "ledger.db")
    require_clients("Redis")
    from otel_trajeval.backends.redis import RedisLedger

    return RedisLedger(settings.redis)
