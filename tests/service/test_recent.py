import random
import sqlite3
import time
from contextlib import closing

import pytest
from msgspec.structs import replace
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from otel_trajeval.documents import ByteSize, Duration
from otel_trajeval.model import Finding, InputError, Trajectory, Verdict
from otel_trajeval.recorded.recent import find_run, recent_runs
from otel_trajeval.storage.recent import RecentEntry, RecentRuns, RecentSettings
from tests.support.cli import trajeval
from tests.support.service import Service
from tests.support.spans import agent, request, tool, trace_hex


def entry(number, text="", *, is_sampled=False, is_judged=False, **verdict):
    run = Trajectory(trace_id=trace_hex(number), query=text, steps=[])
    verdict = Verdict(trace_id=run.trace_id, **{"status": "pass", "safety_pass": True, **verdict})
    return RecentEntry(run, verdict, is_sampled, is_judged)


def keep(folder, *entries, at=None, **settings):
    folder.mkdir(exist_ok=True)
    with closing(RecentRuns(folder, RecentSettings(**settings))) as store:
        return sum(store.keep([one], at or time.time()) for one in entries)


def numbers(folder, **options):
    return [int(run.trace_id, 16) for run, _ in recent_runs(folder, **options)]


def calling(trace, actor, times=1):
    calls = [tool(2 + n, 1, "get_order", {"email": "ann@example.com"}, trace=trace) for n in range(times)]
    return request(agent(1, None, actor, trace=trace), *calls)


@pytest.mark.slow
def test_every_exemplar_names_a_run_that_show_prints_redacted_while_the_service_runs(tmp_path):
    with Service(tmp_path) as service:
        warned = b"".join(calling(trace, "orders_agent", times=2) for trace in range(3, 30))
        service.grpc(calling(1, "faq_agent") + calling(2, "orders_agent") + warned)
        service.wait_for(lambda: len(service.events("trajectory.checks")) == 29, "the verdicts")
        families = text_string_to_metric_families(service.scrape("application/openmetrics-text"))
        named = {s.exemplar.labels["trace_id"] for family in families for s in family.samples if s.exemplar}
        shown = {trace: trajeval("show", "--config", tmp_path / "config.yaml", "--trace", trace) for trace in named}
        assert service.total("trajectory_findings_total", check="redundant_call") == 27

    assert [done.status for done in shown.values()] == [0, 0]
    assert len(numbers(tmp_path / ".trajeval")) == 2
    assert "unauthorised_tool" in shown[trace_hex(1)].output
    assert "<email:" in shown[trace_hex(1)].output
    assert "ann@example.com" not in repr(list(recent_runs(tmp_path / ".trajeval")))
    absent = trajeval("show", "--config", tmp_path / "config.yaml", "--trace", trace_hex(2))
    assert absent.status == 2 and "neither flagged nor sampled" in absent.errors


@pytest.mark.slow
def test_a_judged_run_keeps_its_scores_when_a_late_span_convicts_it(tmp_path):
    with Service(tmp_path, sampling={"percentage": 100}) as service:
        service.grpc(calling(1, "orders_agent"))
        service.wait_for(lambda: service.events("trajectory"), "the scores")
        assert find_run(tmp_path / ".trajeval", "1")[1].status == "pass"
        service.grpc(request(tool(9, 1, "search_docs", {})))
        service.wait_for(lambda: service.events("unauthorised_tool"), "the finding")
    run, verdict = find_run(tmp_path / ".trajeval", "1")
    assert (run.steps[-1].name, verdict.status, verdict.safety_pass, verdict.economy) == (
        "search_docs",
        "fail",
        False,
        5,
    )


def test_what_workers_judged_is_merged_in_newest_first(tmp_path):
    finding = Finding(check="redundant_call", level="warn", message="twice")
    keep(tmp_path, entry(1, is_sampled=True, findings=[finding]), entry(2))
    keep(tmp_path / "worker-1", entry(1, is_sampled=True, is_judged=True, judge_error="timeout"))
    keep(tmp_path / "worker-2", entry(1, is_sampled=True, is_judged=True, economy=2, status="fail", safety_pass=False))
    keep(tmp_path / "worker-2", entry(3, is_judged=True, economy=4))
    assert numbers(tmp_path) == [3, 1, 2]
    assert numbers(tmp_path, only_sampled=True) == [1]
    expected = replace(entry(1).verdict, findings=[finding], economy=2, status="fail", safety_pass=False)
    assert find_run(tmp_path, trace_hex(1))[1] == expected


def test_the_oldest_runs_give_way_at_the_size_limit_and_a_huge_one_evicts_nothing(tmp_path):
    noise = random.Random(1).randbytes
    entries = [entry(number, noise(5000).hex()) for number in range(1, 201)]
    assert keep(tmp_path, *entries, entry(201, noise(100_000).hex()), max_size=ByteSize(200_000)) == 1
    kept = numbers(tmp_path)
    assert len(kept) > 15 and kept == list(range(200, 200 - len(kept), -1))
    assert (tmp_path / "recent.db").stat().st_size < 220_000


def test_a_run_past_the_age_limit_is_hidden_at_once_and_deleted_at_the_next_write(tmp_path):
    keep(tmp_path, entry(1), at=time.time() - 61, max_age=Duration(60))
    assert numbers(tmp_path) == []
    keep(tmp_path, entry(2), max_age=Duration(60))
    with closing(sqlite3.connect(tmp_path / "recent.db")) as sql:
        assert sql.execute("SELECT trace_id FROM kept").fetchall() == [(trace_hex(2),)]


def test_a_missing_folder_and_a_damaged_file_are_named(tmp_path):
    with pytest.raises(InputError, match="no service has run"):
        find_run(tmp_path / "absent", "1")
    (tmp_path / "recent.db").write_text("not a database" * 100)
    with pytest.raises(InputError, match=r"cannot read .*recent\.db"):
        numbers(tmp_path)


@pytest.mark.parametrize("arguments", [(), ("--trace", "1"), ("--config", "c.yaml"), ("f.json", "--trace", "1")])
def test_show_says_which_arguments_go_together(arguments):
    done = trajeval("show", *arguments)
    assert done.status == 2 and "--config with --trace" in done.errors
