"""Gathers fragments by trace, on disk once they are many, and reads each run from the traces that hold it."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import msgspec
from xxhash import xxh3_128_hexdigest

from otel_trajeval.assembly import Assembler, AssemblySettings, ClosedRun, Joiner
from otel_trajeval.dialects import Reading
from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Trajectory
from otel_trajeval.model.ties import Ties
from otel_trajeval.otlp import Fragment
from otel_trajeval.recorded.spool import Place, Spool

_BATCH_BYTES = 1 << 20


class Traces:
    """In the order in which each was first seen. A context manager."""

    def __init__(self, fragments: Iterable[Fragment] = ()) -> None:
        self._spool = Spool()
        # Places in the spool: of each trace by its id, and of each ready trajectory by a number.
        self._places: dict[bytes | int, list[Place]] = {}
        self._linked: set[bytes] = set()  # the traces at either end of a link
        self._lacks_caller: set[bytes] = set()
        self._copies: Counter[str] = Counter()  # of each trajectory that has no id
        self._are_links_joined = self._are_calls_joined = False
        self.cut: set[bytes] = set()  # the traces of which only a part was exported
        self.add(fragments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def __len__(self) -> int:
        return len(self._places)

    def add(self, fragments: Iterable[Fragment]) -> None:
        for fragment in fragments:
            self._keep(fragment.trace_id, fragment.data)
            for link in fragment.links:
                self._linked.update((fragment.trace_id, link[:16]))

    def add_run(self, run: Trajectory) -> None:
        if not run.trace_id:
            # From its content and not its place, so that a link to it outlives a change in the order of the files.
            content = xxh3_128_hexdigest(msgspec.json.encode(run))
            self._copies[content] += 1
            run.trace_id = xxh3_128_hexdigest(f"{content}:{self._copies[content]}".encode())
        self._keep(len(self), msgspec.json.encode(run))

    def join(self, trace_ids: list[bytes]) -> None:
        """They become one trace, with the id of the first."""
        for other in trace_ids[1:]:
            self._places[trace_ids[0]] += self._places.pop(other)
            if other in self.cut:
                self.cut.add(trace_ids[0])
        # One that lacks no caller may be that of the others.
        if not self._lacks_caller.issuperset(trace_ids):
            self._lacks_caller.difference_update(trace_ids)

    def read(
        self, evaluator: Evaluator, *, cut: bool = False, caller: bytes | None = None
    ) -> Iterator[Trajectory | None]:
        """None for a trace that holds no run.

        Small ones are read in batches, so that reading and checking each keep their code in the CPU's cache.
        """
        batch: list[Trajectory | None] = []
        read_before = self._spool.bytes_read
        for run in self._read_each(evaluator, cut, caller):
            batch.append(run)
            if self._spool.bytes_read - read_before >= _BATCH_BYTES:
                yield from batch
                batch, read_before = [], self._spool.bytes_read
        yield from batch

    def _read_each(self, evaluator: Evaluator, cut: bool, caller: bytes | None) -> Iterator[Trajectory | None]:
        if not self._are_links_joined:
            self._are_links_joined = True
            self._join_parts([key for key in self._linked if key in self._places], evaluator, caller)
        keys = list(self._places)
        for position, key in enumerate(keys):
            if key not in self._places:
                continue
            if isinstance(key, int):
                yield msgspec.json.decode(self._spool.read(self._places[key][0]), type=Trajectory)
                continue
            reading = self._read(key, evaluator, cut, caller)
            if reading.is_part_of_a_loop and not self._are_calls_joined:
                # Only reading shows these, so only files that have one pay for the search.
                self._are_calls_joined = True
                rest = [each for each in keys[position:] if isinstance(each, bytes) and each not in self._linked]
                self._join_parts(rest, evaluator, caller)
                if key not in self._places:
                    continue
                reading = self._read(key, evaluator, cut, caller)
            yield reading.run

    def _read(self, key: bytes, evaluator: Evaluator, cut: bool, caller: bytes | None) -> Reading:
        pieces = map(self._spool.read, self._places[key])
        return evaluator.read(
            key, pieces, cut=cut or key in self.cut, caller=caller, lacks_caller=key in self._lacks_caller
        )

    def _join_parts(self, trace_ids: list[bytes], evaluator: Evaluator, caller: bytes | None) -> None:
        """As the service does, with every span present and no limit."""

        def read_ties(trace_id: bytes, places: Sequence[Place], size: int = 0) -> Ties:
            return evaluator.ties(trace_id, map(self._spool.read, places), caller=caller)

        assembler = Assembler(AssemblySettings(), sys.maxsize, 0)
        for trace_id in trace_ids:
            ties = read_ties(trace_id, self._places[trace_id])
            if ties.needs is not None or ties.requests or trace_id in self._linked:
                assembler.set_ties(assembler.reopen(trace_id, ClosedRun(self._places[trace_id]), 0), ties)
        Joiner(assembler, read_ties).join(assembler.open_runs(), 0, is_last_chance=True)
        for run in assembler.open_runs():
            self.join([run.trace_id, *run.parts])
            if run.lacks_caller:
                self._lacks_caller.add(run.trace_id)

    def _keep(self, key: bytes | int, data: bytes) -> None:
        places, (offset, size) = self._places.setdefault(key, []), self._spool.add(data)
        # A trace's exports often follow each other, and are then read back as one.
        if places and sum(places[-1]) == offset and places[-1][1] + size <= _BATCH_BYTES:
            places[-1] = places[-1][0], places[-1][1] + size
        else:
            places.append((offset, size))
