"""Decides whether a request is taken, writes its new spans to the journal, and counts them."""

from collections.abc import Sequence

from otel_trajeval.assembly import Assembler, ClosedRun
from otel_trajeval.assembly.ids import as_set
from otel_trajeval.config.loading import Config
from otel_trajeval.otlp import Batch, Fragment
from otel_trajeval.receivers.receiver import RETRY_AFTER_SECONDS, Refused
from otel_trajeval.service.outbox import items_for
from otel_trajeval.service.pipeline.memory_limiter import MemoryPressure
from otel_trajeval.service.pipeline.recovery import mark_damaged
from otel_trajeval.storage.journal import Journal
from otel_trajeval.storage.state import State
from otel_trajeval.telemetry import metric_names as names
from otel_trajeval.telemetry.metrics import Metrics


class Admission:
    def __init__(
        self,
        config: Config,
        journal: Journal,
        assembler: Assembler,
        state: State,
        memory: MemoryPressure,
        metrics: Metrics,
    ) -> None:
        self._config, self._journal, self._assembler = config, journal, assembler
        self._state, self._memory, self._metrics = state, memory, metrics
        metrics.count(names.SPANS_RECEIVED, "receiver", 0)

    def refusal(self, batch: Batch, now: float) -> Refused | None:
        assembler, memory = self._assembler, self._memory
        only_opens_runs = bool(batch.fragments) and not any(map(self._continues_a_run, batch.fragments))
        if only_opens_runs and assembler.is_full and assembler.refuses(batch.fragments, now, 2 * RETRY_AFTER_SECONDS):
            return Refused("full", "trajeval has too many open runs")
        if memory.refuses_all or (only_opens_runs and memory.is_short and not assembler.has_shrunk):
            memory.note_refusal(now)
            return Refused("memory", "trajeval is near its memory limit")
        return None

    def admit(self, batches: Sequence[Batch], now: float) -> bool:
        """Says whether it wrote anything. Raises `OSError` and `sqlite3.Error`."""
        fragments = [fragment for batch in batches for fragment in batch.fragments]
        not_open = list({fragment.trace_id for fragment in fragments if not self._assembler.get(fragment.trace_id)})
        closed = {trace_id: run for trace_id, (_, run) in self._state.runs_holding(not_open).items()}
        new = [fragment for fragment in fragments if not self._is_duplicate(fragment, closed)]
        refs = self._journal.append([(fragment.trace_id, fragment.data) for fragment in new], now)
        if self._config.processor.forward == "all":
            self._forward(new)

        added = {"traces": 0, "logs": 0}
        for fragment, ref in zip(new, refs, strict=True):
            added[fragment.signal] += self._assembler.add(fragment, ref, closed.get(fragment.trace_id), now)
        mark_damaged(self._journal, self._assembler, new, self._config.processor.assembly, now)
        for signal, count in added.items():
            self._count_received([batch for batch in batches if batch.signal == signal], count)
        return bool(new)

    def _continues_a_run(self, fragment: Fragment) -> bool:
        get = self._assembler.get
        return get(fragment.trace_id) is not None or any(get(link[:16]) for link in fragment.links)

    def _is_duplicate(self, fragment: Fragment, closed: dict[bytes, tuple[bytes, ClosedRun]]) -> bool:
        earlier = closed.get(fragment.trace_id)
        known = self._assembler.get(fragment.trace_id) or (earlier[1] if earlier else None)
        return known is not None and as_set(known.ids).issuperset(fragment.ids)

    def _forward(self, fragments: list[Fragment]) -> None:
        requests = [fragment.data for fragment in fragments if fragment.signal == "traces"]
        if items := [item for request in requests for item in items_for(self._config, "traces", request)]:
            self._state.commit(items)

    def _count_received(self, batches: list[Batch], added: int) -> None:
        if not batches:
            return
        are_spans = batches[0].signal == "traces"
        valid = sum(len(fragment.ids) for batch in batches for fragment in batch.fragments)
        dropped = [("duplicate", valid - added), *(item for batch in batches for item in batch.dropped.items())]
        total = added + sum(count for _, count in dropped)
        self._metrics.count(
            names.SPANS_RECEIVED if are_spans else names.LOGS_RECEIVED, "receiver" if are_spans else (), total
        )
        for reason, count in dropped:
            if count:
                self._metrics.count(names.SPANS_DROPPED if are_spans else names.LOGS_DROPPED, reason, count)
