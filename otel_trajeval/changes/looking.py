"""One look at history, in a process of its own: it reads pickled arguments, and prints the new state and
its CPU-seconds.

So the service's interpreter lock is never held for it, and its memory is all given back.
"""

import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec

from otel_trajeval.changes.detection import HORIZON, look
from otel_trajeval.changes.sample import Sample
from otel_trajeval.changes.sources import Scope, Slice, from_history
from otel_trajeval.changes.state import State
from otel_trajeval.changes.timeline import Minute, Timeline
from otel_trajeval.documents import Checker, Document
from otel_trajeval.history import Filter, History, HistorySettings, Selection, parquet
from otel_trajeval.history.files import File
from otel_trajeval.history.schema import Table
from otel_trajeval.model import InputError
from otel_trajeval.policy.loading import PolicySet

MAX_SERVICES = 200  # the busiest pairs of service and environment
_SMALL_FILE, _COPIED_SIZE = 4 << 20, 128 << 20
_SCOPES = f"SELECT service, environment FROM runs GROUP BY ALL ORDER BY count(*) DESC, 1, 2 LIMIT {MAX_SERVICES}"
_MINUTES = """
SELECT epoch(min(time)), epoch(max(time)), count(*), service_version FROM runs
WHERE service IS NOT DISTINCT FROM ? AND environment IS NOT DISTINCT FROM ?
GROUP BY service_version, date_trunc('minute', time) ORDER BY 1 DESC LIMIT 200000
"""


class _Copied(History):
    """A look makes dozens of queries. It fetches a bucket's small files once, where each query would ask for each."""

    def __init__(self, settings: HistorySettings, folder: Path) -> None:
        super().__init__(settings, memory_mib=256, threads=1)
        self._folder, self._room = folder, _COPIED_SIZE if settings.location and settings.location.is_bucket else 0

    def scan(self, table: Table, found: Iterable[File]) -> str:
        return parquet.scan(table, map(self._url, sorted(found, key=lambda file: file.size)))

    def _url(self, file: File) -> str:
        copy = self._folder / Path(file.name).name
        if not copy.exists() and file.size <= min(self._room, _SMALL_FILE) and (data := self.whole(file)):
            self._room -= copy.write_bytes(data)
        return str(copy) if copy.exists() else self.objects.url(file.name)


def look_at_history(settings: HistorySettings, policy: PolicySet, state: State, now: float) -> State:
    def use(runs: Selection) -> State:
        def sample(part: Slice, limit: int) -> Sample:
            return from_history(runs, part, policy.renames(part.scope.service if part.scope else None), limit)

        timelines = (
            Timeline(Scope(*scope), map(Minute._make, runs.sql(_MINUTES, scope))) for scope in runs.sql(_SCOPES)
        )
        return look(state, timelines, sample, now)

    with tempfile.TemporaryDirectory(prefix="trajeval-") as folder:
        return _Copied(settings, Path(folder)).read(Filter(since=now - HORIZON), use)


def main() -> None:
    os.nice(3)  # intake comes first, but a busy machine must not starve it
    job: tuple[HistorySettings, Document, State] = pickle.load(sys.stdin.buffer)
    settings, document, state = job
    try:
        state = look_at_history(settings, PolicySet(Checker(document)), state, time.time())
    except InputError as error:
        sys.exit(str(error))
    sys.stdout.buffer.write(msgspec.json.encode((state, time.process_time())))


if __name__ == "__main__":
    main()
