"""From the service's outbox to rows."""

from unittest import mock

import pytest

from otel_trajeval.history import Filter, History
from tests.support.cli import trajeval
from tests.support.service import Rig, write_config
from tests.support.spans import agent, request, tool, trace_hex


def calling(trace, actor):
    return request(agent(1, None, actor, trace=trace), tool(2, 1, "get_order", {"order_id": "1"}, trace=trace))


def rows(rig):
    query = "SELECT trace_id, status, checks, tools FROM runs ORDER BY 1"
    return History(rig.config.processor.history, threads=1).sql(Filter(), query)


def test_a_crash_before_or_after_its_file_leaves_each_run_one_row(tmp_path):
    rig = Rig(tmp_path)
    rig.send(calling(1, "orders_agent") + calling(2, "orders_agent"))
    rig.wait(60)
    rig.restart()
    with mock.patch.object(type(rig.state), "remove", side_effect=SystemExit), pytest.raises(SystemExit):
        rig.write_history()
    rig.restart()
    rig.write_history()
    assert rows(rig) == [(trace_hex(n), "pass", [], ["get_order"]) for n in (1, 2)]
    assert len([*tmp_path.glob(".trajeval/history/v1/runs/*/*.parquet")]) == 2


def test_a_late_span_updates_the_row_and_another_replica_reports_it_and_makes_a_golden_of_it(tmp_path):
    shared = {"location": str(tmp_path / "shared")}
    for name in ("one", "other"):
        (tmp_path / name).mkdir()
    rig = Rig(tmp_path / "one", history=shared)
    rig.send(calling(1, "orders_agent"))
    rig.wait(60)
    rig.send(request(tool(9, 1, "search_docs", {})))
    rig.wait(60)
    rig.write_history()
    assert rows(rig) == [(trace_hex(1), "fail", ["unauthorised_tool"], ["get_order", "search_docs"])]
    config = write_config(tmp_path / "other", history=shared)
    assert trajeval("report", "--config", config, "-o", tmp_path / "report.html").status in (0, 1)
    where = ("--goldens", tmp_path / "goldens")
    added = trajeval(
        "golden", "add", "--config", config, "--trace", trace_hex(1), "--task", "t", "--regression", *where
    )
    assert added.status == 0, added.errors
    assert "unauthorised_tool" in next(tmp_path.glob("goldens/**/*.yaml")).read_text()


@pytest.mark.parametrize(("tenant", "shown"), [("acme", "acme"), ("ann@example.com", "<email:")])
def test_the_row_the_events_and_check_name_the_tenant(tmp_path, tenant, shown):
    spans = request(agent(1, None, "faq_agent", {"trajeval.tenant.id": tenant}), tool(2, 1, "get_order", {}))
    rig = Rig(tmp_path)
    rig.send(spans)
    rig.wait(60)
    rig.write_history()
    [(stored,)] = History(rig.config.processor.history, threads=1).sql(Filter(), "SELECT tenant FROM runs")
    assert stored.startswith(shown)
    assert {event["trajeval.tenant.id"] for event in rig.event_fields()} == {stored}
    assert trajeval("check", "-", "--format", "json", stdin=spans).objects[0]["tenant"].startswith(shown)
    assert f"tenant {shown}" in trajeval("check", "-", stdin=spans).output
