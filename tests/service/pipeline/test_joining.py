"""Traces that are parts of one run, in files and in the service."""

import time
from itertools import permutations

import pytest

from otel_trajeval.otlp import decode_spans, split
from otel_trajeval.recorded.runs import check_all
from otel_trajeval.recorded.traces import Traces
from tests.support.policies import evaluator_for
from tests.support.recordings import DESK_POLICY
from tests.support.service import CLOSE_WHOLE, HOLD_OPEN, Rig, Service
from tests.support.spans import SERVER, agent, answers, asks, model, request, says, span, tool, trace_hex

PRODUCER, CONSUMER = 4, 5
POLICY = {**DESK_POLICY, "tools": {"issue_refund": {"requires": ["get_order"]}}}
LOOKUP = ("get_order", {"order_id": "45678"})

# Trace n has the spans 10n to 10n + 9, and span n starts at second n.


def link(number):
    return {"traceId": trace_hex(number // 10), "spanId": f"{number:016x}"}


def sends(number, parent):
    return span(number, parent, "send", trace=number // 10, kind=PRODUCER)


def root(trace, *targets, kind=CONSUMER):
    links = [link(target) for target in targets]
    return span(10 * trace, None, "process", trace=trace, kind=kind, links=links, at=(10 * trace, 100))


def asking(*messages):
    """Trace 1 looks the order up, and its span 12 asks another agent."""
    return request(
        agent(10, None, "orders_agent"),
        tool(11, 10, *LOOKUP),
        tool(12, 10, "ask_orders_agent", {}, at=(12, 99)),
        *(sends(number, 12) for number in messages),
    )


def worker(trace, *targets, name="orders_agent", call="issue_refund", more=(), **options):
    first = 10 * trace
    return request(
        root(trace, *targets, **options),
        agent(first + 1, first, name, trace=trace),
        tool(first + 2, first + 1, call, {"order_id": trace}, trace=trace, at=(first + 2, first + 6)),
        *more,
    )


def in_files(requests):
    evaluator = evaluator_for(POLICY)
    with Traces(fragment for one in requests for fragment in split("traces", one).fragments) as traces:
        checked = list(check_all(filter(None, traces.read(evaluator)), evaluator))
    return sorted((int(run.trace_id, 16), verdict.status) for run, verdict in checked)


def make_rig(folder, **options):
    folder.mkdir(exist_ok=True)
    return Rig(folder, policy=POLICY, sampling={"percentage": 100}, **{"journal": {"fsync": False}, **options})


@pytest.fixture
def rig(tmp_path):
    rig = make_rig(tmp_path)
    yield rig
    rig.assert_every_span_is_accounted_for()


def model_calls(first, query="Where is it?", ids=None, rounds=3, service="orders_agent", earlier=()):
    """A loop that looks one order up again and again, with a trace for each model call."""
    shown, found = [*earlier, says("user", query)], []
    for turn in range(rounds + 1):
        call_id = ids[turn] if ids and turn < rounds else f"call_a81Fx{first}b07{turn}"
        reply = asks((call_id, *LOOKUP)) if turn < rounds else says("assistant", "It has shipped.")
        found.append(request(model(10 * (first + turn), None, shown, reply, trace=first + turn), service=service))
        shown = [*shown, reply, answers(call_id, "shipped")]
    return found


SAME_IDS = ["call_9f8e7d6c"]
ONE_ROUND = [says("user", "Hello"), asks(("call_a81Fx1b070", *LOOKUP)), answers("call_a81Fx1b070", "shipped")]
CASES = {
    "a worker": ([asking(13), worker(2, 13)], [(1, "pass")]),
    "a worker that breaks a rule": ([asking(13), worker(2, 13, name="faq_agent")], [(1, "fail")]),
    "several workers": ([asking(13, 14), worker(2, 13), worker(3, 14)], [(1, "pass")]),
    "a chain of three": (
        [asking(13), worker(2, 13, call="ask_orders_agent", more=[sends(23, 22)]), worker(3, 23)],
        [(1, "pass")],
    ),
    "a task that is retried": ([asking(13), request(root(2, 13), sends(21, 20)), worker(3, 21)], [(1, "pass")]),
    "a message that is delivered twice": ([asking(13), request(root(2, 13)), worker(3, 13)], [(1, "pass")]),
    "a thread that links to the tool": ([asking(), worker(2, 12, kind=1)], [(1, "pass")]),
    "a consumer beneath a poll": (
        [
            asking(13),
            request(
                root(2),
                span(21, 20, "process", trace=2, kind=CONSUMER, links=[link(13)]),
                agent(22, 21, "orders_agent", trace=2),
                tool(23, 22, "issue_refund", {}, trace=2),
            ),
        ],
        [(1, "pass")],
    ),
    "a tool with no span of its own": (
        [
            request(
                span(10, None, "POST /chat", at=(10, 99)),
                model(11, 10, ONE_ROUND[:1], ONE_ROUND[1]),
                sends(12, 10),
                model(13, 10, ONE_ROUND, says("assistant", "Done."), at=(90, 91)),
                service="orders_agent",
            ),
            worker(2, 12, name="faq_agent"),
        ],
        [(1, "fail")],
    ),
    "a cycle": (
        [
            worker(2, 33, call="get_order", more=[sends(23, 22)]),
            worker(3, 23, call="get_order", more=[sends(33, 32)]),
        ],
        [(2, "inconclusive")],
    ),
    "a cycle with a worker outside it": (
        [
            worker(2, 33, call="get_order", more=[sends(23, 22), sends(24, 20)]),
            worker(3, 23, call="get_order", more=[sends(33, 32)]),
            worker(4, 24),
        ],
        [(2, "inconclusive")],
    ),
    "a worker alone": ([worker(2, 13)], [(2, "inconclusive")]),
    "a worker alone that breaks a rule": ([worker(2, 13, name="faq_agent")], [(2, "fail")]),
    "a caller alone": ([asking(13)], [(1, "inconclusive")]),
    "a retry whose first caller is missing": (
        [request(root(2, 13), sends(21, 20)), worker(3, 21)],
        [(3, "inconclusive")],
    ),
    "a dispatcher that is no agent": (
        [request(root(1), sends(11, 10), sends(12, 10)), worker(2, 11, call="get_order"), worker(3, 12)],
        [(2, "pass"), (3, "fail")],
    ),
    "a job that is sent after the agent has ended": (
        [worker(1, call="get_order", more=[sends(13, 10)]), worker(2, 13)],
        [(1, "pass"), (2, "fail")],
    ),
    "shared set-up": (
        [request(root(1)), worker(2, 10, call="get_order"), worker(3, 10)],
        [(2, "pass"), (3, "fail")],
    ),
    "set-up that was never exported": ([worker(2, 10, call="get_order", kind=SERVER)], [(2, "pass")]),
    "a batch": ([asking(13, 14), worker(2, 13, 14)], [(1, "inconclusive"), (2, "fail")]),
    "the next turn of a chat": ([worker(1, call="get_order"), worker(2, 10)], [(1, "pass"), (2, "fail")]),
    "the next turn, which links to a tool": (
        [worker(1, call="get_order"), worker(2, 12, kind=SERVER)],
        [(1, "pass"), (2, "fail")],
    ),
    "model calls": (model_calls(1), [(1, "fail")]),
    "model calls of two turns": (
        [*model_calls(1, rounds=1), *model_calls(3, rounds=0, earlier=[*ONE_ROUND, says("assistant", "Shipped.")])],
        [(1, "pass"), (3, "pass")],
    ),
    "a model call that is retried": (
        [
            *model_calls(1, "Hello", rounds=1),
            request(model(15, None, ONE_ROUND, trace=5, error="overloaded", tokens=None), service="orders_agent"),
        ],
        [(1, "pass")],
    ),
    "model calls with one missing": (model_calls(1)[::2], [(1, "pass"), (3, "inconclusive")]),
    "call ids that count": (
        model_calls(1, ids=["call_0"] * 3),
        [(1, "pass"), (2, "pass"), (3, "inconclusive"), (4, "inconclusive")],
    ),
    "one call id in two services": (
        [*model_calls(1, ids=SAME_IDS, rounds=1), *model_calls(3, ids=SAME_IDS, rounds=1, service="faq_agent")],
        [(1, "pass"), (3, "fail")],
    ),
    "one call id for two questions": (
        [*model_calls(1, ids=SAME_IDS, rounds=1), *model_calls(3, "And mine?", ids=SAME_IDS, rounds=1)],
        [(1, "pass"), (3, "pass")],
    ),
}


@pytest.mark.parametrize(("requests", "expected"), CASES.values(), ids=CASES)
def test_files_and_the_service_find_the_same_runs_in_any_order(requests, expected, tmp_path):
    orders = list(permutations(requests))
    for number, order in enumerate(orders if len(orders) <= 6 else [*orders[::7], orders[-1]]):
        assert in_files(order) == expected
        rig = make_rig(tmp_path / str(number))
        for one in order:
            rig.send(one)
            rig.wait(3)
        for seconds in (10, 601, 601):
            rig.wait(seconds)
        assert sorted(rig.verdicts()) == expected
        assert (rig.total("trajectory.sampled"), rig.total("trajeval.spans.pending")) == (len(expected), 0)
        rig.assert_every_span_is_accounted_for()


def test_a_cached_reply_joins_no_strangers():
    requests = [*model_calls(1, ids=SAME_IDS, rounds=1), *model_calls(3, ids=SAME_IDS, rounds=1)]
    assert in_files(requests) == [(1, "pass"), (2, "inconclusive"), (3, "pass"), (4, "inconclusive")]
    assert in_files([*requests[:2], requests[3]]) == [(1, "pass"), (4, "inconclusive")]


def test_a_span_id_that_two_traces_share_hides_no_span():
    clashing = request(root(2, 13), agent(21, 20, "faq_agent", trace=2), tool(11, 21, "issue_refund", {}, trace=2))
    assert in_files([asking(13), clashing]) == [(1, "inconclusive"), (2, "fail")]


def test_the_worker_is_the_sub_agent_of_the_tool_call_and_every_part_is_forwarded(rig):
    rig.send(worker(2, 13, name="faq_agent", call="search_docs"))
    rig.wait(300)
    rig.send(asking(13))
    rig.wait(10)
    [job] = rig.jobs()
    [handoff] = [step for step in job.run.steps if step.kind == "handoff"]
    assert (handoff.actor, handoff.via, handoff.name) == ("orders_agent", "ask_orders_agent", "faq_agent")
    assert [len(decode_spans(kept)) for kept in rig.outbox("traces:file/kept")] == [7]
    assert rig.total("trajeval.spans.evaluated") == 7


def test_a_worker_waits_for_as_long_as_its_caller_is_open(rig):
    rig.send(worker(2, 13))
    for number in range(14, 19):
        rig.send(request(span(number, 12, "poll")))
        rig.wait(400)
    rig.send(asking(13))
    rig.wait(10)
    assert rig.verdicts() == [(1, "pass")]


def test_a_slow_tool_does_not_end_a_loop_of_model_calls(rig):
    for one in model_calls(1):
        assert rig.verdicts() == []
        rig.send(one)
        rig.wait(500)
    assert rig.verdicts() == [(1, "fail")]


def test_a_dispatcher_s_worker_does_not_wait(rig):
    rig.send(request(root(1), sends(11, 10)))
    rig.wait(60)
    rig.send(worker(2, 11, call="get_order"))
    rig.wait(10)
    assert rig.verdicts() == [(2, "pass")]


@pytest.mark.parametrize("restart", [False, True])
def test_a_part_that_comes_after_its_caller_closed_is_late(rig, restart):
    rig.send(request(agent(10, None, "orders_agent"), tool(11, 10, *LOOKUP), sends(13, 11)))
    rig.wait(10)
    for one in (worker(2, 13, name="faq_agent"), worker(2, 13), request(tool(25, 21, "wire_money", {}, trace=2))):
        if restart:
            rig.restart()
        rig.send(one)
        rig.wait(10)
    assert rig.events() == [(1, "trajectory.checks", "pass"), *[(1, "unauthorised_tool", "critical")] * 2]
    assert len(rig.jobs()) == 1
    assert [len(decode_spans(kept)) for kept in rig.outbox("traces:file/kept")] == [3, 3, 1]


def test_model_calls_that_come_after_a_pause_are_late(rig):
    first, *rest = model_calls(1)
    rig.send(first)
    rig.wait(10)
    rig.wait(600)
    rig.restart()
    rig.send(b"".join(rest))
    rig.wait(10)
    assert rig.verdicts() == [(1, "pass")]
    assert (1, "repeated_tool_call", "fail") in rig.events()


@pytest.mark.parametrize("case", ["a chain of three", "a task that is retried", "model calls"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_crash_between_the_parts_loses_and_repeats_nothing(tmp_path, case, step):
    requests, expected = CASES[case]
    rig = make_rig(tmp_path, assembly={"late_window": "15s"})  # so that the journal is compacted meanwhile
    for one in requests[::step]:
        rig.send(one)
        for _ in range(3):
            rig.wait(11)
        rig.restart()
    rig.wait(601)
    assert rig.verdicts() == expected


def test_a_joined_run_is_cut_at_the_limit_of_one_run(tmp_path):
    rig = make_rig(tmp_path, assembly={"max_spans_per_run": 6})
    rig.send(asking(13) + worker(2, 13))
    rig.wait(10)
    assert rig.verdicts() == [(1, "inconclusive")]
    rig.assert_every_span_is_accounted_for()


@pytest.mark.parametrize("journal", [True, False])
@pytest.mark.parametrize("case", ["a chain of three", "model calls"])
@pytest.mark.parametrize("step", [1, -1])
def test_the_parts_are_joined_at_shutdown(tmp_path, journal, case, step):
    requests, expected = CASES[case]
    rig = make_rig(tmp_path, journal={"enabled": journal})
    for one in requests[::step]:
        rig.send(one)
    rig.processor.drain(rig.now, time.monotonic() + 60, close_whole_runs=True)
    assert rig.verdicts() == expected


def test_with_links_not_followed_a_worker_is_a_whole_run(tmp_path):
    rig = make_rig(tmp_path, assembly={"follow_links": False})
    rig.send(worker(2, 13, call="get_order"))
    rig.wait(10)
    assert rig.verdicts() == [(2, "pass")]


@pytest.mark.slow
def test_a_real_process_that_is_killed_between_the_parts(tmp_path):
    with Service(tmp_path, policy=POLICY, assembly=HOLD_OPEN) as service:
        service.grpc(worker(2, 13))
        service.kill()
    with Service(tmp_path, policy=POLICY, assembly=CLOSE_WHOLE) as service:
        service.grpc(asking(13))
        assert service.status_of(trace_hex(1)) == "pass"
        service.wait_total("trajeval_spans_evaluated_total", 7)
        assert len(service.events()) == 1
