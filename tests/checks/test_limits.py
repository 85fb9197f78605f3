"""Limits across runs give one answer in any order, on either ledger, and however often a run is delivered."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_trajeval.backends.redis import RedisLedger
from otel_trajeval.checks.ledger import LedgerUnavailable
from otel_trajeval.documents import Secret
from otel_trajeval.model import InputError
from otel_trajeval.queues.settings import RedisSettings
from otel_trajeval.recorded.runs import check_all
from otel_trajeval.storage.ledger import SqliteLedger
from tests.support.policies import call, evaluator_for, hidden, levels, typed
from tests.support.service import Rig
from tests.support.spans import agent, request, tool

HOUR, START = 3600, 1_790_000_000
LIMIT = {"name": "refunds", "tool": "refund", "per": "step.args.customer", "window": "24h", "max": 2}
COUNT = evaluator_for({"limits": [LIMIT]})
SUM = evaluator_for({"limits": [LIMIT | {"sum": "step.args.amount", "max": 0.3}]})


@pytest.fixture(params=["sqlite", "redis"])
def open_ledger(request, tmp_path):
    """Each call opens the same ledger again, as another replica would."""
    url = request.getfixturevalue("redis").url if request.param == "redis" else None
    with ExitStack() as stack:
        yield lambda: stack.enter_context(
            closing(RedisLedger(RedisSettings(Secret(url))) if url else SqliteLedger(tmp_path / "ledger.db"))
        )


def refund(number, customer="C1", amount=0.1, *, hour=None, service=None, **fields):
    at = START + HOUR * (number if hour is None else hour)
    step = call("refund", {"customer": customer, "amount": amount}, start=at, end=at + 1, **fields)
    return typed(step, trace_id=f"{number:032x}", service=service)


def statuses(evaluator, *runs):
    return " ".join(verdict.status for _, verdict in check_all(runs, evaluator))


def accused(evaluator, runs, ledger):
    assessments = [evaluator.assess(run, ledger=ledger) for run in runs]
    verdicts = [each for own, late in assessments for each in (own, *(verdict for _, verdict in late))]
    return sorted({int(verdict.trace_id, 16) for verdict in verdicts if verdict.status == "fail"})


def test_each_customer_has_a_count_in_a_sliding_window():
    runs = [refund(1), refund(2), refund(3, "C2"), refund(4), refund(27), refund(28)]
    assert statuses(COUNT, *runs) == "pass pass pass fail pass pass"
    [finding] = list(check_all(runs, COUNT))[3][1].findings
    assert (finding.check, finding.level) == ("refunds", "critical")
    assert finding.message.endswith("which makes 3 calls within 24h for one customer; the limit is 2")


def test_decimal_amounts_add_up_exactly_and_a_negative_one_makes_no_room():
    runs = [refund(1, amount=0.1), refund(2, amount="0.2"), refund(3, amount=-5), refund(4, amount=0.01)]
    assert statuses(SUM, *runs) == "pass pass inconclusive fail"


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"error": "404 Not Found"}, "pass pass pass"),
        ({"error": "timed out"}, "pass pass inconclusive"),
        ({"error": "timed out", "receipt": "R-1"}, "pass pass fail"),
        ({"idempotency_key": "k"}, "pass pass pass"),
    ],
)
def test_a_call_counts_for_its_effect(second, expected):
    assert statuses(COUNT, refund(1, idempotency_key="k"), refund(2, **second), refund(3)) == expected


def test_what_was_not_recorded_never_passes():
    assert statuses(COUNT, typed(hidden("refund", start=START))) == "inconclusive"
    assert statuses(SUM, refund(1, amount="lots"), refund(2)) == "inconclusive inconclusive"
    untimed = [typed(call("refund", {"customer": "C1", "n": n}), trace_id=f"{n:032x}") for n in (1, 2, 3)]
    assert statuses(COUNT, *untimed) == "pass pass inconclusive"


def test_only_a_limit_of_the_whole_file_counts_services_together():
    runs = [refund(1, service="a"), refund(2, service="b"), refund(3, service="a")]
    assert statuses(COUNT, *runs) == "pass pass fail"
    assert statuses(evaluator_for({"services": {"*": {"limits": [LIMIT]}}}), *runs) == "pass pass pass"


def test_a_late_run_blames_a_call_in_that_calls_own_service(open_ledger):
    ledger = open_ledger()
    accused(COUNT, [refund(2, service="b"), refund(3, service="b")], ledger)
    [(other, _)] = COUNT.assess(refund(1, service="a"), ledger=ledger).late
    assert (int(other.trace_id, 16), other.service) == (3, "b")


def test_any_order_and_redelivery_accuse_the_same_calls(open_ledger):
    ledger = open_ledger()
    for customer, order in enumerate(permutations([1, 2, 3, 4])):
        runs = [refund(number, customer) for number in order]
        assert accused(COUNT, runs, ledger) == accused(COUNT, runs, ledger) == [3, 4]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 2)), min_size=1, max_size=8, unique_by=lambda one: one[0]))
def test_the_service_and_files_agree_with_a_plain_sum(calls):
    runs = [refund(hour + 1, amount=tenths / 10) for hour, tenths in calls]
    over = [hour + 1 for hour, _ in calls if sum(n for other, n in calls if 0 <= hour - other < 24) > 3]
    with closing(SqliteLedger(None)) as ledger:
        assert accused(SUM, runs + runs[::2], ledger) == sorted(over)
    assert [int(run.trace_id, 16) for run, verdict in check_all(runs, SUM) if verdict.status == "fail"] == over


def test_replicas_that_start_and_check_at_once_share_one_count(open_ledger):
    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda number: accused(COUNT, [refund(number)], open_ledger()), range(1, 7))
    assert sorted({number for each in found for number in each}) == [3, 4, 5, 6]


def test_without_its_ledger_a_limit_is_unknown():
    class Down(SqliteLedger):
        def update(self, *_):
            raise LedgerUnavailable("it is down")

    with closing(Down(None)) as ledger:
        assert levels(COUNT.evaluate(refund(1), ledger=ledger)) == {"refunds": "unknown"}


def test_a_ledger_of_format_1_keeps_its_entries(tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.db")) as old:
        old.executescript(
            "CREATE TABLE entry (key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL NOT NULL) WITHOUT ROWID;"
            "INSERT INTO entry VALUES ('key', 'value', 1e12); PRAGMA user_version=1"
        )
    with closing(SqliteLedger(tmp_path / "ledger.db")) as ledger:
        assert ledger.look_up(["key"]) == {"key": "value"}
        assert accused(COUNT, map(refund, (1, 2, 3)), ledger) == [3]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"max": 2.5}, "a whole number"),
        ({"window": "0s"}, "window must be above 0"),
        ({"per": "step.args."}, "not a valid CEL expression"),
        ({"name": "duplicate_effect"}, "is taken"),
    ],
)
def test_a_mistake_is_refused_at_load(change, problem):
    with pytest.raises(InputError, match=problem):
        evaluator_for({"limits": [LIMIT | change]})


def test_the_service_keeps_the_count_across_a_restart_and_a_redelivery(tmp_path):
    rig = Rig(tmp_path, policy={"limits": [LIMIT]})
    for trace in (1, 2, 2, 3):
        rig.send(request(agent(1, None, "desk", trace=trace), tool(2, 1, "refund", {"customer": "C1"}, trace=trace)))
        rig.wait(60)
        rig.restart()
    assert rig.verdicts() == [(1, "pass"), (2, "pass"), (3, "fail")]
