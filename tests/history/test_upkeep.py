"""Merging and the bounds, with several replicas and with crashes."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from otel_trajeval.history import Filter, Unreachable, files
from otel_trajeval.history.upkeep import FAN_IN, Limits, Upkeep
from tests.support.history import history_in, remember, run_calling

DAY = 24 * 3600
ROOMY = [Limits(("runs", "updates"), 30 * DAY, 1 << 30)]


def numbers(history):
    return sorted(int(one, 16) for (one,) in history.sql(Filter(), "SELECT trace_id FROM runs"))


def written(history, ages):
    for number, age in enumerate(ages):
        with mock.patch("time.time", return_value=time.time() - age):
            remember(history, [run_calling(number, "a")])


def test_the_oldest_files_go_at_the_age_and_at_the_size(tmp_path):
    written(history := history_in(tmp_path), [9 * DAY, 6 * DAY, 4 * DAY, 2 * DAY])
    Upkeep(history, [Limits(("runs",), 8 * DAY, 1 << 30)]).run()
    assert numbers(history) == [1, 2, 3]
    Upkeep(history, [Limits(("runs",), 8 * DAY, sum(file.size for file in history.files("runs")) - 1)]).run()
    assert (numbers(history), len([*tmp_path.rglob("*.parquet")])) == ([2, 3], 2)


def test_a_crash_halfway_through_a_merge_loses_and_doubles_nothing(tmp_path):
    written(history := history_in(tmp_path), [2 * DAY] * 2)
    with mock.patch.object(files, "note_replacement", side_effect=Unreachable("gone")), pytest.raises(Unreachable):
        Upkeep(history, ROOMY).run()
    assert (numbers(history), len(history.files("runs"))) == ([0, 1], 3)
    for later in (0, 3600):
        Upkeep(history, ROOMY, clock=lambda later=later: time.time() + later).run()
    assert (numbers(history), len([*tmp_path.rglob("*.parquet")])) == ([0, 1], 1)


@pytest.mark.slow
@pytest.mark.parametrize("has_lease", [True, False])
def test_replicas_write_merge_and_read_at_once(tmp_path, has_lease):
    each = FAN_IN - 2

    def replica(first):
        history = history_in(tmp_path)
        if not has_lease:
            history.objects.lease = lambda *_: True
        upkeep = Upkeep(history, ROOMY)
        for number in range(first, first + each):
            remember(history, [run_calling(number, "a")])
            upkeep.run()
            seen = numbers(history)
            assert len(seen) == len(set(seen)) and set(range(first, number + 1)) <= set(seen)
        assert not history.damaged

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(replica, range(0, 3 * each, each)))
    Upkeep(history := history_in(tmp_path), ROOMY, clock=lambda: time.time() + 3600).run()
    assert numbers(history) == list(range(3 * each))
    assert len(history.files("runs")) < 2 * FAN_IN
