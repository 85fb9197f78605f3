"""Observes the good runs in a service's history."""

from collections.abc import Iterator

from otel_trajeval.history import Filter, Selection
from otel_trajeval.history.paths import path_of
from otel_trajeval.learn.observations import Observations, observe
from otel_trajeval.model import InputError, Trajectory
from otel_trajeval.recorded.recent import Stores, kept_content, open_history
from otel_trajeval.recorded.runs import Progress

_GOOD = "WHERE status != 'fail' AND outcome != 'error' AND task_success IS NOT false"


def observe_history(stores: Stores, where: Filter, progress: Progress | None) -> Observations:
    """Every path counts: a policy that was learnt from the sample alone would forbid the rare tools."""

    def good(runs: Selection) -> Iterator[Trajectory]:
        [(total,)] = runs.sql(f"SELECT count(*) FROM runs {_GOOD}")
        if not total:
            raise InputError(f"no good run in {history.objects.location} matches; failed runs are not learnt from")
        for done, row in enumerate(runs.rows(_GOOD)):
            if progress:
                progress("runs", done, total)
            # Under `content: off` what was kept lacks the earlier turns, which the path has.
            whole = content(row.trace_id) if row.kept else None
            yield whole if whole and (whole.history or not row.earlier) else path_of(row)

    history = open_history(stores)
    with kept_content(stores) as content:
        return history.read(where, lambda runs: observe(good(runs)))
