"""Tells the other replicas of a Kafka receiver which runs have been counted."""

from msgspec.structs import replace

from otel_trajeval.assembly.closed import ClosedRun, encode_record
from otel_trajeval.service.outbox import HANDOVER_CHANNEL
from otel_trajeval.service.outputs.output import Report
from otel_trajeval.storage.state import OutboxItem


class HandoverOutput:
    def __init__(self) -> None:
        self._items: list[OutboxItem] = []

    def add(self, report: Report) -> None:
        # Its spans stay here, so for another replica it is a cut run.
        record = replace(report.record, refs=[], cut=not report.is_early or report.is_late)
        self._items.append(OutboxItem(HANDOVER_CHANNEL, encode_record(record), report.run.trace_id))
        if record.parts:
            alias = encode_record(ClosedRun(run_id=bytes.fromhex(report.run.trace_id)))
            self._items += [OutboxItem(HANDOVER_CHANNEL, alias, part.hex()) for part in record.parts]

    def flush(self) -> list[OutboxItem]:
        items, self._items = self._items, []
        return items
