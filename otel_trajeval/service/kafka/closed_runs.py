"""The records of counted runs, which Kafka receivers share through Redis."""

import time
from collections.abc import Collection

from otel_trajeval.assembly.closed import ClosedRun, decode_record
from otel_trajeval.backends.redis import SharedStore
from otel_trajeval.queues.queue import Unavailable
from otel_trajeval.service.outbox import HANDOVER_CHANNEL, retrying_sender
from otel_trajeval.service.runtime import Runtime, wait_while

_FLUSH = 2  # seconds; the rest of the group waits meanwhile
_BACKOFF = 5


class SharedClosedRuns:
    def __init__(self, runtime: Runtime) -> None:
        settings = runtime.config.processor
        assert settings.queue.redis is not None
        self._store = store = SharedStore(settings.queue.redis)
        runtime.stack.push_async_callback(store.close)
        # A partition is read again from its oldest open run, so for as long as one can stay open.
        keep = settings.assembly.max_run_age + settings.assembly.late_window
        self._sender = retrying_sender(
            HANDOVER_CHANNEL, lambda records: store.share_closed(records, keep), runtime.state, runtime.metrics
        )
        runtime.start(self._sender.run())
        self._retry_at = 0.0

    async def look_up(self, trace_ids: Collection[bytes], is_replay: bool) -> dict[bytes, ClosedRun]:
        """Without Redis, new records go on. Those that may have been read before raise `Unavailable`."""
        if is_replay or time.monotonic() >= self._retry_at:
            try:
                found = await self._fetch(trace_ids)
                runs_of_parts = {record.run_id for record in found.values() if record.run_id} - found.keys()
                return found | await self._fetch(runs_of_parts)
            except Unavailable:
                if is_replay:
                    raise
                self._retry_at = time.monotonic() + _BACKOFF
        return {}

    async def _fetch(self, trace_ids: Collection[bytes]) -> dict[bytes, ClosedRun]:
        found = await self._store.closed([trace_id.hex() for trace_id in trace_ids])
        return {bytes.fromhex(key): decode_record(record) for key, record in found.items()}

    async def flush(self) -> None:
        async def is_sharing() -> bool:
            return self._sender.is_busy

        await wait_while(is_sharing, time.monotonic() + _FLUSH)
