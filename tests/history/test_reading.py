import time

import pytest
from msgspec.structs import replace

from otel_trajeval.history import Filter, KeptRuns, RowFinding
from otel_trajeval.history.schema import Update
from tests.support.history import history_in, remember, run_calling

HOSTILE = "x' OR 1=1; --"
NOW = float(int(time.time()))


@pytest.fixture
def history(tmp_path):
    return history_in(tmp_path / "it's [a] {history}*")


def numbers(history, **where):
    return sorted(int(one, 16) for (one,) in history.sql(Filter(**where), "SELECT trace_id FROM runs"))


def test_rows_come_back_as_they_were_written_and_filters_select_them(history):
    assert numbers(history) == []
    runs = [
        run_calling(1, "check", "refund", at=NOW - 300, tenant="acme", service_version="1.4", conversation_id="c"),
        run_calling(2, *["refund"] * 6, at=NOW - 200, tenant=HOSTILE, service_version="1.5"),
        run_calling(3, "check", at=NOW - 100, service="shop"),
    ]
    written = remember(history, runs, sampled=lambda run: run.service == "shop")
    assert [replace(row, recorded=0) for row in history.rows(Filter(), 2)] == [
        replace(row, recorded=0) for row in written[:0:-1]
    ]
    for where, expected in [
        ({"tenant": HOSTILE}, [2]),
        ({"service": "bank", "tool": "check"}, [1]),
        ({"status": "fail", "check": "repeated_tool_call"}, [2]),
        ({"since": NOW - 200, "until": NOW - 100}, [2]),
        ({"trace_id": runs[2].trace_id}, [3]),
        ({"conversation_id": "c", "service_version": "1.4"}, [1]),
    ]:
        assert numbers(history, **where) == expected

    kept = KeptRuns(history, 3600)
    run, verdict = kept.find(runs[1].trace_id)
    assert (run, verdict.status, kept.find(runs[0].trace_id)) == (runs[1], "fail", None)
    assert [run for run, _ in kept.newest_first(only_sampled=True)] == [runs[2]]


def test_a_run_counts_once_with_its_fullest_reading_and_its_updates(history):
    [row, other] = remember(history, [run_calling(1, "a"), run_calling(2, "a")])
    own, late = RowFinding("loop", "warn", steps=[0]), RowFinding("duplicate_effect", "critical", "agent", "a")
    fuller = replace(row, spans=9, tenant="acme", findings=[own])
    history.write("runs", [row, fuller, fuller, replace(row, spans=3, recorded=row.recorded + 5)])

    def update(of, subject, after=0, **fields):
        return Update(key=of.key, trace_id=of.trace_id, recorded=of.recorded + after, subject=subject, **fields)

    updates = [update(row, "a", finding=late), update(row, "b", finding=own), update(row, "judge", efficiency=4)]
    history.write("updates", [*updates, *updates, update(other, "a", finding=late), update(other, "a", after=1)])
    one, two = sorted(history.rows(Filter(), 10), key=lambda row: row.trace_id)
    assert (one.tenant, one.findings, one.efficiency) == ("acme", [own, late], 4)
    assert (one.status, one.safety_pass, two.status, two.findings) == ("fail", False, "pass", [])


def test_without_scores_the_verdicts_are_the_same(history):
    rows = remember(history, [run_calling(number, "a") for number in range(4)])
    history.write("runs", [rows[0], replace(rows[1], spans=9, status="inconclusive")])
    said = [(0, 0, True), (0, 1, False), (2, 0, False), (2, 1, True), (3, 0, False)]
    updates = [
        Update(key=rows[at].key, trace_id="", recorded=NOW + after, subject="judge", unsafe=unsafe, economy=3)
        for at, after, unsafe in said
    ]
    updates[-1].task_success = False
    history.write("updates", updates)
    for scores in (True, False):
        found = history.read(
            Filter(), lambda runs: runs.sql("SELECT status, task_success FROM runs ORDER BY trace_id"), scores=scores
        )
        assert found == [("pass", None), ("inconclusive", None), ("fail", None), ("pass", False)]
    assert "economy" not in history.read(Filter(), lambda runs: runs.relation.columns, scores=False)


def test_damaged_files_are_named_and_skipped(history, caplog):
    for number in range(3):
        remember(history, [run_calling(number, "a")])
    cut, scrambled, _ = (history.objects.url(file.name) for file in history.files("runs"))
    with open(cut, "r+b") as file:  # noqa: PTH123
        file.truncate(500)
    with open(scrambled, "r+b") as file:  # noqa: PTH123
        file.write(b"PAR1" + b"\xff" * 600)
    history.objects.put("v1/runs/stray.parquet", b"?")
    assert numbers(history) == [2]
    assert all(name in caplog.text for name in (cut, scrambled, "stray.parquet"))


def test_a_lease_has_one_owner_until_it_ends(history):
    lease = history.objects.lease
    assert [lease("a/lease", owner, 600) for owner in "aab"] == [True, True, False]
    assert lease("a/lease", "a", 0) and lease("a/lease", "b", 600)


def test_repeated_runs_are_found_in_parts_when_there_are_many(history, monkeypatch):
    monkeypatch.setattr("otel_trajeval.history.current._KEYS_AT_ONCE", 15)
    history.write("runs", remember(history, [run_calling(number, "a") for number in range(20)]))
    assert numbers(history) == list(range(20))


def test_damage_that_a_query_would_not_notice_is_found(history):
    for number in (1, 2):
        remember(history, [run_calling(number, "a")])
    first = history.files("runs")[0]
    data = history.objects.get(first.name)
    history.objects.put(first.name, data.replace(b"DuckDB", b"DuckDC"))
    assert (numbers(history), [*history.damaged]) == ([2], [first.name])


def test_an_expired_row_is_not_shown_while_its_file_stays(history, tmp_path):
    [old, new] = remember(history_in(tmp_path / "other"), [run_calling(n, "a") for n in (1, 2)])
    history.write("runs", [replace(old, recorded=NOW - history.settings.max_age - 1), new])
    assert numbers(history) == [2]
