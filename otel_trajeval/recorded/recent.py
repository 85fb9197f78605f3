"""Reads the runs whose content a service kept, from any replica, while it runs or afterwards."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Protocol

import msgspec
from cramjam import DecompressionError

from otel_trajeval.evaluation import Checked
from otel_trajeval.history import Filter, History, HistorySettings, KeptRuns, Row, Unreachable
from otel_trajeval.history.filters import full_trace_id
from otel_trajeval.history.items import CHANNELS, lines_of
from otel_trajeval.history.kept import decode_content, latest
from otel_trajeval.history.schema import Content
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.recorded.spool import Place, Spool
from otel_trajeval.storage.recent import FILE_NAME, Reader, RecentSettings
from otel_trajeval.storage.state import waiting_payloads

log = logging.getLogger(__name__)


class Stores(Protocol):
    """The settings that say where a service keeps its runs."""

    @property
    def storage(self) -> Path: ...
    @property
    def history(self) -> HistorySettings: ...
    @property
    def recent(self) -> RecentSettings: ...


def has_run(stores: Stores) -> bool:
    """False when no service can have kept anything."""
    location = stores.history.location
    return stores.storage.is_dir() or bool(location and (location.is_bucket or Path(location).is_dir()))


def open_history(stores: Stores) -> History:
    if not has_run(stores):
        raise InputError(f"{stores.history.location} does not exist, so no service has run with this configuration")
    return History(stores.history)


def recent_runs(stores: Stores, *, only_sampled: bool = False) -> Iterator[Checked]:
    """Newest first, and redacted. `only_sampled` leaves the uniform sample, which is fit for estimates."""
    seen = set()
    if stores.history.enabled:
        kept = KeptRuns(open_history(stores), stores.recent.max_age, _waiting(stores))
        for run, verdict in kept.newest_first(only_sampled=only_sampled):
            seen.add(run.trace_id)
            yield run, verdict
    with _readers(stores.storage) as readers:
        entries = sorted((entry for reader in readers for entry in reader.index()), reverse=True)
        wanted = (trace_id for _, trace_id, is_sampled in entries if is_sampled or not only_sampled)
        for trace_id in dict.fromkeys(wanted):
            if trace_id not in seen and (found := _merged(readers, trace_id)):
                yield found


@contextmanager
def kept_content(stores: Stores) -> Iterator[Callable[[str], Trajectory | None]]:
    """Looks up many runs by trace id. The content is read at the first call, and waits in a spool."""
    with Spool() as spool:

        @cache
        def places() -> dict[str, Place]:
            return {run.trace_id: spool.add(msgspec.json.encode(run)) for run, _ in recent_runs(stores)}

        def look_up(trace_id: str) -> Trajectory | None:
            place = places().get(trace_id)
            return place and msgspec.json.decode(spool.read(place), type=Trajectory)

        yield look_up


def find_run(stores: Stores, trace_id: str) -> Checked:
    """Raises `InputError`, which says why there is none."""
    trace_id = full_trace_id(trace_id)
    if (found := find_kept(stores, trace_id)) is None:
        history = open_history(stores)
        rows = history.rows(Filter(trace_id=trace_id), 1)
        raise InputError(_without_content(rows[0], stores.recent) if rows else _unknown(trace_id, history))
    return found


def find_kept(stores: Stores, trace_id: str) -> Checked | None:
    """By its whole id. Raises `InputError` if the history cannot be read and this machine has nothing of the run."""
    with _readers(stores.storage) as readers:
        earlier = _merged(readers, trace_id)
    if earlier and not stores.history.enabled:
        return earlier
    history, waiting = History(stores.history), _waiting(stores, trace_id)
    try:
        found = KeptRuns(history, stores.recent.max_age, waiting).find(trace_id) or earlier
    except Unreachable as error:
        if (found := latest(waiting) or earlier) is None:
            raise
        log.warning("%s; this is what the local storage has of the run", error)
    return found


def why_not_kept(row: Row, settings: RecentSettings) -> str:
    """For a run that has a row, and no content."""
    if not settings.enabled:
        return "recent.enabled is false"
    if row.kept and row.recorded < time.time() - settings.max_age:
        return "it has passed recent.max_age"
    if row.kept:
        return "it was deleted to stay within recent.max_size, or its file is damaged"
    if row.sampled or row.status == "fail":
        return "it was too large" + ", or it failed only after it was first checked" * (not row.sampled)
    return "it was neither flagged nor sampled"


def _without_content(row: Row, settings: RecentSettings) -> str:
    when = f"{datetime.fromtimestamp(row.time, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return (
        f"run {row.trace_id} ({row.status}, {when}) is in history without its content: {why_not_kept(row, settings)}. "
        "`trajeval runs --trace` prints its path and its findings"
    )


def _unknown(trace_id: str, history: History) -> str:
    return (
        f"no run with trace id {trace_id} is in {history.objects.location}: it was neither flagged nor sampled and "
        "ended within history.flush_interval, has passed history.max_age or history.max_size, or went to a replica "
        "with another history.location"
    )


def _waiting(stores: Stores, mentioning: str = "") -> list[Content]:
    """What this machine's outboxes hold. Read it before the history, since an item leaves only once it is there."""
    found = []
    for path in _own_files(stores.storage, "state.db"):
        for payload in waiting_payloads(path, CHANNELS["content"]):
            with suppress(DecompressionError, ValueError):  # the writer reports those
                if mentioning.encode(errors="replace") in (line := lines_of(payload)):
                    found.append(decode_content(line))
    oldest = time.time() - stores.recent.max_age
    return sorted((one for one in found if one.recorded > oldest), key=lambda one: one.recorded)


def _own_files(storage: Path, name: str) -> list[Path]:
    return [*storage.glob(name), *sorted(storage.glob(f"worker-*/{name}"))]


@contextmanager
def _readers(storage: Path) -> Iterator[list[Reader]]:
    with ExitStack() as stack:
        yield [stack.enter_context(closing(Reader(path))) for path in _own_files(storage, FILE_NAME)]


def _merged(readers: list[Reader], trace_id: str) -> Checked | None:
    """Late spans can add findings after the judge has answered, so the checks' copy is the newer."""
    copies = [copy for reader in readers if (copy := reader.read(trace_id))]
    judged = [(run, verdict) for run, _, verdict in copies if verdict]
    judgement = min(judged, key=lambda pair: pair[1].judge_error is not None, default=None)
    for run, checked, _ in copies:
        if checked:
            return run, checked.with_judgement_of(judgement[1]) if judgement else checked
    return judgement
