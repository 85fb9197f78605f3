"""Reads the runs that a service kept, while it runs or afterwards."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from otel_trajeval.model import InputError, Trajectory, Verdict
from otel_trajeval.storage.recent import FILE_NAME, Reader


def recent_runs(storage: Path, *, only_sampled: bool = False) -> Iterator[tuple[Trajectory, Verdict]]:
    """Newest first, and redacted. `only_sampled` leaves the uniform sample, which is fit for estimates."""
    with _readers(storage) as readers:
        entries = sorted((entry for reader in readers for entry in reader.index()), reverse=True)
        for trace_id in dict.fromkeys(
            trace_id for _, trace_id, is_sampled in entries if is_sampled or not only_sampled
        ):
            if found := _merged(readers, trace_id):
                yield found


def find_run(storage: Path, trace_id: str) -> tuple[Trajectory, Verdict]:
    with _readers(storage) as readers:
        # Tempo and Jaeger show ids without their leading zeros.
        found = _merged(readers, trace_id.strip().lower().zfill(32))
    if found is None:
        raise InputError(
            f"no run with trace id {trace_id} is kept in {storage}: it was neither flagged nor sampled, "
            "has passed recent.max_age or recent.max_size, or went to another replica"
        )
    return found


@contextmanager
def _readers(storage: Path) -> Iterator[list[Reader]]:
    if not storage.is_dir():
        raise InputError(f"{storage} does not exist, so no service has run with this configuration")
    paths = [*storage.glob(FILE_NAME), *sorted(storage.glob(f"worker-*/{FILE_NAME}"))]
    with ExitStack() as stack:
        yield [stack.enter_context(closing(Reader(path))) for path in paths]


def _merged(readers: list[Reader], trace_id: str) -> tuple[Trajectory, Verdict] | None:
    """Late spans can add findings after the judge has answered, so the checks' copy is the newer."""
    copies = [copy for reader in readers if (copy := reader.read(trace_id))]
    judged = [(run, verdict) for run, _, verdict in copies if verdict]
    judgement = min(judged, key=lambda pair: pair[1].judge_error is not None, default=None)
    for run, checked, _ in copies:
        if checked:
            return run, checked.with_judgement_of(judgement[1]) if judgement else checked
    return judgement
