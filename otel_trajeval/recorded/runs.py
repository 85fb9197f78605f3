"""Assembles the runs in a set of files."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

import msgspec
from xxhash import xxh3_128_hexdigest

from otel_trajeval.evaluation import Checked, Evaluator
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.otlp import decode_spans
from otel_trajeval.recorded.files import list_files, read_file
from otel_trajeval.storage.ledger import SqliteLedger

Progress = Callable[[str, int, int | None], None]  # what is being counted, how many are done, and of how many
# Offsets and sizes in the scratch file: of each trace by its id, and of each ready trajectory by a number.
_Places = dict[bytes | int, list[tuple[int, int]]]
_IN_MEMORY = 16 << 20


def check_runs(paths: Iterable[Path], evaluator: Evaluator, progress: Progress | None = None) -> Iterator[Checked]:
    return check_all(load_runs(paths, progress, evaluator), evaluator)


def check_all(runs: Iterable[Trajectory], evaluator: Evaluator) -> Iterator[Checked]:
    """The turns of a conversation share a ledger, as they do in the service."""
    with closing(SqliteLedger(None)) as ledger:
        for run in runs:
            yield run, evaluator.evaluate(run, ledger=ledger, name_golden=True)


def load_runs(
    paths: Iterable[Path], progress: Progress | None = None, evaluator: Evaluator | None = None
) -> Iterator[Trajectory]:
    """Runs in the order of their first spans. Every file is read first, since a trace may be spread over them."""
    paths, evaluator = list(paths), evaluator or Evaluator.load()
    with SpooledTemporaryFile(_IN_MEMORY) as scratch:
        traces = _gather(paths, scratch, progress)
        found = 0
        for done, (trace_id, places) in enumerate(traces.items()):
            if progress:
                progress("traces", done, len(traces))
            data = b"".join([_read_at(scratch, *place) for place in places])
            if isinstance(trace_id, bytes):
                run = evaluator.read(trace_id, decode_spans(data)).run
            else:
                run = msgspec.json.decode(data, type=Trajectory)
            if run is not None:
                found += 1
                yield run
    if not found:
        cause = f"none of the {len(traces)} traces has an agent, model or tool span" if traces else "there are no spans"
        raise InputError(f"no run in {', '.join(map(str, paths[:3]))}{', …' * (len(paths) > 3)}: {cause}")


def _read_at(scratch: IO[bytes], offset: int, size: int) -> bytes:
    scratch.seek(offset)
    return scratch.read(size)


def _gather(paths: list[Path], scratch: IO[bytes], progress: Progress | None) -> _Places:
    traces: _Places = {}
    problems: list[str] = []

    def keep(key: bytes | int, data: bytes) -> None:
        traces.setdefault(key, []).append((scratch.tell(), len(data)))
        scratch.write(data)

    for path, named in list_files(paths):
        try:
            for item in read_file(path, named=named):
                if progress:
                    progress("traces read", len(traces), None)
                if isinstance(item, Trajectory):
                    item.trace_id = item.trace_id or xxh3_128_hexdigest(msgspec.json.encode((len(traces), item)))
                    keep(len(traces), msgspec.json.encode(item))
                    continue
                if item.batch.rejected:
                    problems.append(f"{item.source}: {item.batch.rejected} records have an invalid trace or span id")
                for fragment in item.batch.fragments:
                    keep(fragment.trace_id, fragment.data)
        except InputError as error:
            problems += error.problems
        except OSError as error:
            raise InputError(f"cannot spool spans in {gettempdir()}: {error.strerror}; set TMPDIR") from None
    if problems:
        raise InputError(*problems)
    return traces
