import logging
import random

import pytest
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased

from otel_trajeval.assembly import SamplingSettings
from otel_trajeval.otlp import OWN_TRACE_PREFIX, decode_spans
from tests.support.service import Rig
from tests.support.spans import REMOTE, SERVER, agent, log_record, logs_request, model, request, span, tool

EVERYTHING = {"percentage": 100}


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path, sampling=EVERYTHING)
    yield rig
    rig.assert_every_span_is_accounted_for()


def lookup(number, parent=1, **options):
    return tool(number, parent, "get_order", {"order_id": number}, **options)


def small_run(trace):
    return request(agent(1, None, "orders_agent", trace=trace), lookup(2, trace=trace))


def tools_of(job):
    return [step.name for step in job.run.steps if step.kind == "tool_call"]


def test_a_root_five_minutes_after_its_tool_gives_one_verdict_and_nothing_early(rig):
    rig.send(request(lookup(2)))
    rig.wait(300)
    assert rig.verdicts() == []
    rig.send(request(agent(1, None, "orders_agent")))
    rig.wait(9)
    assert rig.verdicts() == []
    rig.wait(1)
    assert rig.verdicts() == [(1, "pass")]


def test_children_that_keep_arriving_stay_in_one_run(rig):
    for number in range(2, 8):
        rig.send(request(lookup(number, error="no such order" if number == 7 else None)))
        rig.wait(8)
    rig.send(request(agent(1, None, "orders_agent")))
    rig.wait(10)
    [job] = rig.jobs()
    assert len(tools_of(job)) == 6
    assert "no such order" in job.run.steps[-1].error


def test_the_root_may_come_first(rig):
    for one in (agent(1, None, "orders_agent"), lookup(2), lookup(3)):
        rig.send(request(one))
        rig.wait(6)
    rig.wait(10)
    assert [tools_of(job) for job in rig.jobs()] == [["get_order", "get_order"]]


def test_a_root_that_is_no_agent_may_come_long_before_its_run(rig):
    rig.send(request(span(9, None, "POST /jobs", at=(0, 0.1))))
    rig.wait(60)
    rig.send(request(lookup(2)))
    rig.wait(60)
    assert rig.verdicts() == []
    rig.send(request(agent(1, 9, "orders_agent")))
    rig.wait(10)
    assert rig.verdicts() == [(1, "pass")]


def test_a_tool_server_s_fragment_does_not_close_the_trace(rig):
    rig.send(request(lookup(3, 2, flags=REMOTE, kind=SERVER, scope="mcp", at=(2.1, 2.2))))
    rig.wait(60)
    assert rig.verdicts() == []
    rig.send(request(agent(1, None, "orders_agent"), lookup(2)))
    rig.wait(10)
    assert [tools_of(job) for job in rig.jobs()] == [["get_order"]]


@pytest.mark.parametrize("flags", [REMOTE, 0])
def test_an_agent_under_a_server_span_whose_caller_never_exports_is_whole(rig, flags):
    rig.send(request(span(9, 99, "POST /", flags=flags, kind=SERVER), agent(1, 9, "orders_agent"), lookup(2)))
    rig.wait(10)
    assert rig.verdicts() == [(1, "pass")]


def test_a_remote_sub_agent_and_then_its_caller_are_one_run(rig):
    rig.send(request(agent(3, 2, "orders_agent", flags=REMOTE), lookup(4, 3)))
    rig.wait(9)
    rig.send(request(agent(1, None, "supervisor"), tool(2, 1, "ask_orders", {}, at=(2, 100))))
    rig.wait(10)
    assert rig.verdicts() == [(1, "pass")]
    assert [step.name for step in rig.jobs()[0].run.steps if step.kind == "handoff"] == ["orders_agent"]


def test_a_run_whose_root_never_comes_is_inconclusive_after_the_idle_timeout(rig):
    rig.send(request(lookup(2)))
    rig.wait(599)
    assert rig.verdicts() == []
    rig.wait(1)
    assert rig.verdicts() == [(1, "inconclusive")]


def test_a_run_that_never_goes_quiet_is_closed_at_its_maximum_age(tmp_path):
    rig = Rig(tmp_path, assembly={"max_run_age": "30s"})
    rig.send(request(agent(1, None, "orders_agent")))
    for number in range(2, 8):
        rig.wait(6)
        rig.send(request(lookup(number)))
    assert rig.verdicts() == [(1, "inconclusive")]


@pytest.mark.parametrize("restart", [False, True])
def test_a_forbidden_call_after_the_close_is_reported_and_the_run_counted_once(rig, restart):
    rig.send(request(agent(1, None, "faq_agent"), tool(2, 1, "search_docs", {})))
    rig.wait(10)
    if restart:
        rig.restart()
    for number in (3, 4):
        rig.send(request(tool(number, 1, "issue_refund", {"amount": number})))
        rig.wait(10)
    assert rig.events() == [(1, "trajectory.checks", "pass"), (1, "unauthorised_tool", "critical")]
    assert rig.total("trajectory.safety_failures", check="unauthorised_tool") == 1
    assert rig.total("trajectory.runs") == (0 if restart else 1)
    assert len(rig.jobs()) == 1
    assert [len(decode_spans(kept)) for kept in rig.outbox("traces:file/kept")] == [2, 1, 1]


def test_a_request_sent_three_times_is_no_loop(rig):
    for pause in (1, 20, 20):
        rig.send(small_run(1))
        rig.wait(pause)
    assert rig.events() == [(1, "trajectory.checks", "pass")]
    assert rig.total("trajeval.spans.dropped", reason="duplicate") == 4


def test_a_trace_that_never_stops_growing_is_cut_and_starves_no_other(tmp_path):
    rig = Rig(tmp_path, assembly={"max_spans_per_run": 50})
    rig.send(request(agent(1, None, "orders_agent")))
    for batch in range(1, 31):
        rig.send(request(*(lookup(batch * 10 + offset) for offset in range(10))))
        rig.send(small_run(100 + batch))
        rig.wait(5)
        assert rig.total("trajeval.spans.pending") <= 50 + 4
    rig.wait(10)
    assert sorted(rig.verdicts()) == [(1, "inconclusive"), *((100 + batch, "pass") for batch in range(1, 31))]
    rig.assert_every_span_is_accounted_for()


def test_at_the_limit_new_runs_are_refused_and_open_ones_can_finish(tmp_path):
    rig = Rig(tmp_path, assembly={"max_open_runs": 10})
    refusals = [rig.send(request(lookup(2, trace=trace))) for trace in range(1, 13)]
    assert [refusal and refusal.reason for refusal in refusals] == [None] * 9 + ["full"] * 3
    assert rig.send(request(*(agent(1, None, "orders_agent", trace=trace) for trace in range(1, 10)))) is None
    rig.wait(12)
    assert rig.verdicts() == [(trace, "pass") for trace in range(1, 10)]
    assert rig.send(small_run(10)) is None


def test_an_assembler_that_stays_full_closes_its_oldest_runs(tmp_path):
    rig = Rig(tmp_path, assembly={"max_open_runs": 10})
    for trace in range(1, 10):
        rig.send(request(lookup(2, trace=trace)))
    attempts = 0
    while rig.send(small_run(50)) is not None:
        attempts += 1
        rig.wait(1)
    assert attempts == 10
    assert rig.verdicts() == [(1, "inconclusive"), (2, "inconclusive")]
    assert rig.total("trajeval.traces.closed", reason="evicted") == 2
    rig.assert_every_span_is_accounted_for()


def test_one_request_with_more_traces_than_the_limit_loses_none(tmp_path):
    rig = Rig(tmp_path, assembly={"max_open_runs": 10})
    rig.send(b"".join(small_run(trace) for trace in range(1, 31)))
    assert rig.total("trajeval.traces.open") == 10
    rig.wait(10)
    assert sorted(trace for trace, _ in rig.verdicts()) == list(range(1, 31))


def test_quiet_is_not_counted_while_the_service_is_down(rig):
    rig.send(request(agent(1, None, "orders_agent")))
    rig.wait(9)
    rig.now += 3600
    rig.restart()
    rig.wait(9)
    rig.send(request(lookup(2)))
    rig.wait(10)
    assert [tools_of(job) for job in rig.jobs()] == [["get_order"]]


def test_traffic_with_no_agent_gives_a_counter_and_one_log_line(rig, caplog, monkeypatch):
    monkeypatch.setattr("otel_trajeval.service.pipeline.collecting.throttled_log._logged_at", {})
    with caplog.at_level(logging.WARNING):
        for trace in (1, 2, 3):
            rig.send(request(span(1, None, "GET /health", trace=trace)))
        rig.wait(10)
    assert rig.verdicts() == []
    assert rig.total("trajeval.spans.dropped", reason="no_run") == 3
    assert ["no agent, model or tool span" in record.message for record in caplog.records] == [True]


def test_its_own_events_and_judge_calls_are_ignored_and_counted(rig):
    rig.send(small_run(1))
    rig.wait(10)
    rig.send(b"".join(rig.outbox("logs:file/events")), "logs")
    rig.send(request(model(1, None, trace=int.from_bytes(OWN_TRACE_PREFIX + bytes(10)))))
    rig.wait(600)
    assert rig.verdicts() == [(1, "pass")]
    assert rig.total("trajeval.log_records.dropped", reason="own_telemetry") == 1
    assert rig.total("trajeval.spans.dropped", reason="own_telemetry") == 1


def test_logs_that_arrive_before_their_span_are_joined_to_it_across_a_restart(rig):
    rig.send(logs_request(log_record(2, "gen_ai.user.message", {"content": "Where is it?"})), "logs")
    rig.wait(30)
    rig.restart()
    rig.send(request(agent(1, None, "orders_agent"), model(2, 1)))
    rig.wait(10)
    assert [job.run.query for job in rig.jobs()] == ["Where is it?"]


@pytest.mark.parametrize(
    ("spans", "status"),
    [
        ([lookup(1, 1)], "inconclusive"),
        ([agent(1, 3, "orders_agent"), lookup(2, 1), span(3, 2, "step")], "inconclusive"),
        (
            [agent(1, None, "orders_agent"), *(span(n, n - 1, "step") for n in range(2, 5000)), lookup(5000, 4999)],
            "pass",
        ),
    ],
    ids=["its own parent", "a cycle", "5,000 deep"],
)
def test_a_strange_tree_gets_a_verdict(rig, spans, status):
    rig.send(request(*spans))
    rig.wait(10)
    assert rig.verdicts() == [(1, status)]


def test_a_run_that_breaks_the_reader_stops_no_other(tmp_path, monkeypatch):
    rig = Rig(tmp_path)
    evaluate = rig.config.evaluator.assess
    monkeypatch.setattr(
        rig.config.evaluator, "assess", lambda run, **kw: 1 / 0 if run.trace_id.endswith("1") else evaluate(run, **kw)
    )
    rig.send(small_run(1) + small_run(2))
    rig.wait(10)
    assert rig.verdicts() == [(2, "pass")]
    assert rig.total("trajeval.spans.dropped", reason="internal_error") == 2


def test_counter_ids_are_sampled_at_the_rate():
    assert 900 <= sum(SamplingSettings(5).selects(number.to_bytes(16)) for number in range(1, 20_001)) <= 1100


def test_sampling_is_independent_of_a_head_sampler():
    head, generator = TraceIdRatioBased(0.001), random.Random(7)
    ids = [generator.getrandbits(64) << 64 | generator.randrange(head.bound) for _ in range(20_000)]
    assert all(head.should_sample(None, trace_id, "").decision.is_sampled() for trace_id in ids[:100])
    assert 900 <= sum(SamplingSettings(5).selects(trace_id.to_bytes(16)) for trace_id in ids) <= 1100


def test_the_uniform_sample_ignores_the_outcome_and_flagged_runs_stay_apart(tmp_path):
    rig = Rig(tmp_path, sampling={"percentage": 30, "flagged": True})
    for trace in range(1, 61):
        loop = [tool(number, 1, "get_order", {}, trace=trace) for number in (2, 3, 4)] if trace % 2 else []
        rig.send(request(agent(1, None, "orders_agent", trace=trace, error="boom" if trace % 3 else None), *loop))
    rig.wait(10)
    chosen = {trace for trace in range(1, 61) if SamplingSettings(30).selects(trace.to_bytes(16))}
    strata = {int(job.run.trace_id, 16): job.stratum for job in rig.jobs()}
    assert strata == dict.fromkeys(range(1, 61, 2), "flagged") | dict.fromkeys(chosen, "uniform")
    assert len(rig.outbox("traces:file/kept")) == len(strata)


def test_an_output_that_raises_costs_no_other_output_its_report(tmp_path):
    class Broken:
        def add(self, report):
            raise ValueError(report.run.trace_id)

        def flush(self):
            return []

    rig = Rig(tmp_path)
    rig.outputs.insert(0, Broken())
    rig.send(request(agent(1, None, "faq_agent"), tool(2, 1, "issue_refund", {})))
    rig.wait(10)
    assert rig.events() == [(1, "unauthorised_tool", "critical"), (1, "trajectory.checks", "fail")]
    assert rig.total("trajeval.spans.dropped", reason="internal_error") == 2
