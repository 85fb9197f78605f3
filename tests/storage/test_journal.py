import errno
import os
from contextlib import contextmanager

import pytest

from otel_trajeval.model import InputError
from tests.support.service import Rig
from tests.support.spans import agent, request, tool


def run(trace, padding=""):
    return request(agent(1, None, "orders_agent", trace=trace), tool(2, 1, "get_order", {}, padding, trace=trace))


def segments(rig):
    return sorted((rig.config.processor.storage / "journal").glob("*"))


@contextmanager
def killed_during_the_write(rig, lost):
    """Leaves the files as they are when the last `lost` bytes of a write never happen."""
    sizes = rig.config.processor.storage / "journal.sizes"
    before = sizes.read_bytes()
    yield
    sizes.write_bytes(before)
    os.truncate(segments(rig)[-1], segments(rig)[-1].stat().st_size - lost)


def test_a_restart_evaluates_open_runs_and_not_closed_ones(tmp_path):
    rig = Rig(tmp_path)
    rig.send(run(1))
    rig.wait(10)
    rig.send(run(2))
    for _ in range(2):
        rig.restart()
        rig.wait(10)
    assert rig.verdicts() == [(1, "pass"), (2, "pass")]


@pytest.mark.parametrize("lost", [1, 30, 150])
def test_a_torn_tail_loses_only_the_unfinished_write(tmp_path, lost):
    rig = Rig(tmp_path)
    rig.send(run(1))
    with killed_during_the_write(rig, lost):
        rig.send(run(2))
    rig.restart()
    rig.restart()
    rig.send(run(3))
    rig.wait(10)
    assert rig.verdicts() == [(1, "pass"), (3, "pass")]
    assert rig.total("trajeval.journal.damage") == 0


def test_a_damaged_record_costs_no_other(tmp_path):
    rig = Rig(tmp_path)
    rig.send(run(1))
    rig.send(run(2))
    with segments(rig)[0].open("r+b") as file:
        file.seek(80)
        file.write(b"\xff" * 8)
    rig.restart()
    rig.wait(10)
    assert rig.verdicts() == [(2, "pass")]


def test_one_long_run_does_not_pin_the_journal(tmp_path):
    rig = Rig(tmp_path, journal={"max_size": "200KiB", "fsync": False})
    rig.send(request(tool(2, 1, "issue_refund", {}, trace=1000)))
    for trace in range(1, 101):
        assert rig.send(run(trace, os.urandom(5000).hex())) is None
        rig.wait(4)
        assert sum(segment.stat().st_size for segment in segments(rig)) <= 200 * 1024
    rig.restart()
    rig.send(request(agent(1, None, "faq_agent", trace=1000)))
    rig.wait(10)
    assert sorted(rig.verdicts()) == [*((trace, "pass") for trace in range(1, 101)), (1000, "fail")]


def test_content_leaves_the_disk_after_the_late_window(tmp_path):
    rig = Rig(tmp_path)
    rig.send(run(1))
    rig.wait(10)
    rig.wait(599)
    assert segments(rig)
    rig.wait(1)
    assert not segments(rig)


def test_a_full_disk_refuses_and_corrupts_nothing(tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    rig = Rig(tmp_path)
    rig.send(run(1))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", no_space)
        assert rig.send(run(2)).reason == "storage"
    assert rig.send(run(3)) is None
    rig.restart()
    rig.wait(10)
    assert rig.verdicts() == [(1, "pass"), (3, "pass")]


def test_with_the_journal_off_no_span_reaches_the_disk(tmp_path):
    rig = Rig(tmp_path, journal={"enabled": False})
    rig.send(run(1))
    rig.wait(10)
    assert rig.verdicts() == [(1, "pass")]
    assert not segments(rig)


def test_a_journal_of_a_later_format_is_refused(tmp_path):
    rig = Rig(tmp_path)
    rig.send(run(1))
    segments(rig)[0].with_stem("0000000002").write_bytes(b"trajeval journal 3\n" + b"records of another kind" * 9)
    with pytest.raises(InputError, match="newer trajeval"):
        rig.restart()
