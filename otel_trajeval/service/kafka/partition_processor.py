"""The processor behind a Kafka receiver. The topic is its journal, and another replica may take over at any time."""

from collections.abc import Collection, Mapping

import msgspec
from msgspec.structs import replace

from otel_trajeval.assembly import ClosedRun
from otel_trajeval.service.outbox import HANDOVER_CHANNEL
from otel_trajeval.service.pipeline.processor import Processor
from otel_trajeval.storage.state import OutboxItem
from otel_trajeval.telemetry import metric_names as names

_encode, _decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(ClosedRun).decode


class PartitionProcessor(Processor):
    """Each method may raise `sqlite3.Error`."""

    @property
    def is_crowded(self) -> bool:
        return self._assembler.is_crowded

    def still_open(self, trace_ids: Collection[bytes]) -> set[bytes]:
        """The results of the others are on disk when it returns."""
        if trace_ids:
            self._commit()
            self._state.sync()
        return {trace_id for trace_id in trace_ids if self._assembler.get(trace_id)}

    def let_go(self, trace_ids: Collection[bytes]) -> None:
        """Their spans will be read again, by whichever replica gets their partition."""
        for trace_id in trace_ids:
            if run := self._assembler.get(trace_id):
                self._assembler.close(run)
                self._metrics.count(names.SPANS_DROPPED, "handed_over", run.spans)

    def adopt(self, shared: Mapping[bytes, bytes]) -> None:
        """Learns of runs that other replicas closed, so that their spans are repeats or late, and never a new run."""
        self._commit()
        known = self._state.closed_runs(list(shared))
        news = []
        for trace_id, data in shared.items():
            record = _decode(data)
            ours = known[trace_id][1] if trace_id in known else ClosedRun()
            if not ours.counted or len(record.ids) > len(ours.ids):
                news.append((trace_id, record))
        self._state.commit((), news, self._journal.end)

    def _remember(self, trace_id: bytes, record: ClosedRun) -> None:
        super()._remember(trace_id, record)
        if record.counted:
            # Its spans stay behind, so elsewhere it is a cut run.
            self._items.append(
                OutboxItem(HANDOVER_CHANNEL, _encode(replace(record, refs=[], cut=True)), trace_id.hex())
            )
