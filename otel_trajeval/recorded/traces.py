"""Gathers fragments by trace, on disk once they are many, and reads each trace as a run."""

from collections.abc import Iterable, Iterator
from typing import Self

import msgspec
from xxhash import xxh3_128_hexdigest

from otel_trajeval.evaluation import Evaluator
from otel_trajeval.model import Trajectory
from otel_trajeval.otlp import Fragment
from otel_trajeval.recorded.spool import Place, Spool


class Traces:
    """In the order in which each was first seen. A context manager."""

    def __init__(self, fragments: Iterable[Fragment] = ()) -> None:
        self._spool = Spool()
        # Places in the spool: of each trace by its id, and of each ready trajectory by a number.
        self._places: dict[bytes | int, list[Place]] = {}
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

    def add_run(self, run: Trajectory) -> None:
        run.trace_id = run.trace_id or xxh3_128_hexdigest(msgspec.json.encode((len(self), run)))
        self._keep(len(self), msgspec.json.encode(run))

    def join(self, trace_ids: list[bytes]) -> None:
        """They become one trace, with the id of the first."""
        for other in trace_ids[1:]:
            self._places[trace_ids[0]] += self._places.pop(other)

    def read(
        self, evaluator: Evaluator, *, cut: bool = False, caller: bytes | None = None
    ) -> Iterator[Trajectory | None]:
        """None for a trace that holds no run."""
        for key, places in self._places.items():
            pieces = [self._spool.read(place) for place in places]
            if isinstance(key, bytes):
                yield evaluator.read(key, pieces, cut=cut or key in self.cut, caller=caller).run
            else:
                yield msgspec.json.decode(pieces[0], type=Trajectory)

    def _keep(self, key: bytes | int, data: bytes) -> None:
        self._places.setdefault(key, []).append(self._spool.add(data))
