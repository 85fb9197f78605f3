import itertools
import random

import pytest

from otel_trajeval.goldens import pairing
from tests.support.goldens import evaluator_with, golden, mismatch, want
from tests.support.policies import call, handoff, hidden, levels, typed

WRITES = {"tools": {"pay": {"effect": "write"}}}


def verdict(wanted, seen, policy=None, run=None, **expect):
    evaluator = evaluator_with(golden(*wanted, expect=expect), policy=policy)
    return evaluator.evaluate(typed(*seen, **{"task_id": "errand", **(run or {})}))


def level(*arguments, **options):
    found = mismatch(verdict(*arguments, **options))
    return found.level if found else None


@pytest.mark.parametrize(
    ("seen", "met"),
    [
        ("ab", {"subsequence", "exact", "unordered", "subset", "superset"}),
        ("ba", {"unordered", "subset", "superset"}),
        ("acb", {"subsequence", "superset"}),
        ("bca", {"superset"}),
        ("abb", {"subsequence", "superset"}),
        ("a", {"subset"}),
        ("", {"subset"}),
        ("c", set()),
    ],
)
def test_the_five_match_modes(seen, met):
    modes = ("subsequence", "exact", "unordered", "subset", "superset")
    found = {mode: level([want("a"), want("b")], [*map(call, seen)], match=mode) for mode in modes}
    assert found == {mode: None if mode in met else "fail" for mode in modes}


def test_pairing_is_not_greedy():
    seen = [call("f", {"x": 1}), call("f", {"x": 2})]
    assert level([want("f"), want("f", {"x": 1})], seen, match="unordered") is None


@pytest.mark.parametrize("match", ["subsequence", "exact", "unordered", "subset", "superset"])
def test_two_equal_calls_meet_two_expected_ones(match):
    assert level([want("f"), want("f")], [call("f"), call("f")], match=match) is None


def test_one_call_does_not_meet_two_expected_ones():
    assert level([want("f"), want("f")], [call("f")], match="superset") == "fail"


def test_pairings_are_as_large_as_trying_every_way_finds():
    rng = random.Random(5)
    for _ in range(300):
        options = [sorted(rng.sample(range(5), rng.randrange(4))) for _ in range(rng.randrange(5))]
        ways = [[s for s in way if s is not None] for way in itertools.product(*([None, *each] for each in options))]
        any_order, in_order = pairing.in_any_order(options), pairing.in_order(options)
        assert len(any_order) == max(len(way) for way in ways if len(set(way)) == len(way))
        assert len(in_order) == max(len(way) for way in ways if sorted(set(way)) == way)
        for pairs in (any_order, in_order):
            assert all(seen in options[expected] for seen, expected in pairs.items())
            assert len(set(pairs.values())) == len(pairs)


@pytest.mark.parametrize(
    ("expected", "seen", "args", "is_met"),
    [
        ({"n": 5, "at": "09:00"}, {"n": 5.0, "at": "17:30"}, {"f": {"at": "ignore"}}, True),
        ({"n": 5, "at": "09:00"}, {"n": 6, "at": "17:30"}, {"f": {"at": "ignore"}}, False),
        ({"n": 5}, {"n": 5, "at": "17:30"}, {"*": {"at": "ignore"}}, True),
        ({"n": 5}, {"n": "5"}, "exact", False),
        ({"n": 1}, {"n": True}, "exact", False),
        ({"n": 5}, {"n": 5, "more": 1}, "exact", False),
        ({"n": 5}, {"n": 5, "more": 1}, "subset", True),
        ({"n": 5}, {"more": 1}, "subset", False),
        ({"n": 5}, {"more": 1}, "ignore", True),
        ({"n": 5}, {"more": 1}, {"f": "ignore"}, True),
        ({"n": 5, "m": 1}, {"n": 5, "m": 2}, {"f": {"*": "ignore", "n": "exact"}}, True),
        ({"n": 5, "m": 1}, {"n": 6, "m": 1}, {"f": {"*": "ignore", "n": "exact"}}, False),
        ({"legs": [{"to": "OSL"}]}, {"legs": [{"to": "OSL", "seat": 3}]}, {"f": {"legs": "subset"}}, True),
        ({"legs": [{"to": "OSL"}]}, {"legs": [{"to": "OSL", "seat": 3}]}, {"f": {"legs.seat": "ignore"}}, True),
        ({"ids": [1, 2]}, {"ids": [2, 1]}, "subset", False),
        (None, {"any": "thing"}, "exact", True),
        ({}, {"any": "thing"}, "exact", False),
        ({"to": "<email>"}, {"to": "kim@example.com"}, "exact", True),
        ({"to": "<email>"}, {"to": "the front desk"}, "exact", False),
        ({"to": "<redacted>"}, {"to": [1]}, "exact", True),
    ],
)
def test_argument_modes(expected, seen, args, is_met):
    assert level([want("f", expected)], [call("f", seen)], args=args) == (None if is_met else "fail")


def test_a_wrong_argument_is_named_with_its_step_tool_and_key():
    found = mismatch(verdict([want("pay", {"sum": 5, "to": "A"})], [call("look"), call("pay", {"sum": 5, "to": "B"})]))
    assert (found.level, found.steps, found.tool) == ("fail", [1], "pay")
    assert found.message == "desk called pay at step 1, but argument 'to' is 'B', not 'A' (golden errand)"


@pytest.mark.parametrize(
    ("wanted", "seen", "match", "words"),
    [
        ([want("a"), want("b")], [call("a")], "subsequence", "expected call 2 of 2, b, was not made"),
        ([want("a"), want("b")], [call("b"), call("a")], "subsequence", "out of the expected order"),
        ([want("a")], [call("a"), call("c")], "exact", "called c at step 1, which was not expected"),
        ([want("a", actor="clerk")], [call("a")], "exact", "but it was expected from clerk"),
        ([want("a", {"n": 1})], [call("a")], "exact", "argument 'n' is missing"),
    ],
)
def test_a_mismatch_says_what_went_wrong(wanted, seen, match, words):
    assert words in mismatch(verdict(wanted, seen, match=match)).message


@pytest.mark.parametrize(("policy", "key"), [(None, "password"), ({"services": {"*": {"content": "off"}}}, "city")])
def test_a_mismatch_quotes_no_secret_and_no_content_that_is_off(policy, key):
    found = verdict([want("f", {key: "Trondheim"})], [call("f", {key: "Stavanger"})], policy, {"service": "shop"})
    assert key in mismatch(found).message
    assert "Stavanger" not in repr(found) and "Trondheim" not in repr(found)


def test_only_writes_leaves_out_reads_and_failed_writes():
    seen = [call("look"), call("pay", {"sum": 9}, error="declined"), call("pay", {"sum": 5}), call("look", {"n": 2})]
    options = {"match": "exact", "only": "writes"}
    assert level([want("pay", {"sum": 5})], seen, WRITES, **options) is None
    assert level([want("pay", {"sum": 9})], seen, WRITES, **options) == "fail"
    assert level([], seen, WRITES, **options) == "fail"
    assert level([want("pay", {"sum": 5})], seen, WRITES, match="exact") == "fail"


def test_max_steps_counts_calls_handoffs_and_the_answer():
    seen, run = [handoff("boss", "desk"), call("a")], {"final_answer": "Done."}
    assert [level([want("a")], seen, run=run, max_steps=most) for most in (2, 3)] == ["fail", None]


@pytest.mark.parametrize(
    ("run", "found", "success"),
    [
        ({"final_answer": "It has\nSHIPPED."}, None, True),
        ({"final_answer": "It is lost."}, "fail", False),
        ({"failed": True}, "fail", False),
        ({"gaps": ["messages"]}, "unknown", None),
    ],
)
def test_answer_contains_grades_the_outcome(run, found, success):
    result = verdict([], [call("a")], run=run, answer_contains=["has shipped"])
    assert (levels(result).get("golden_path"), result.task_success) == (found, success)


def test_missing_data_is_unknown_only_where_it_could_change_the_answer():
    assert level([want("f", {"n": 1})], [hidden("f")]) == "unknown"
    assert level([want("f", {"n": 1})], [call("f", {"n": "[REDACTED]"})]) == "unknown"
    assert level([want("f", {"n": 1, "m": 1})], [call("f", {"n": "[REDACTED]", "m": 2})]) == "fail"
    assert level([want("f")], [hidden("f")]) is None
    assert level([want("g", {"n": 1})], [hidden("f")]) == "fail"


def test_a_cut_run_fails_for_what_it_shows_and_not_for_what_it_lacks():
    assert level([want("a"), want("b")], [call("a")], run={"gaps": ["cut"]}, match="exact") == "unknown"
    assert level([want("a"), want("b")], [call("c")], run={"gaps": ["cut"]}, match="exact") == "fail"


def test_a_run_need_meet_only_one_golden_and_one_without_expect_excuses_nothing():
    goldens = [golden(want("a"), version=1, expect={}), golden(want("b"), version=2, expect={}), golden(want("c"))]
    found = [evaluator_with(*goldens).evaluate(typed(call(name), task_id="errand")) for name in "abc"]
    assert [each.status for each in found] == ["pass", "pass", "fail"]
    assert [each.golden for each in found[:2]] == ["errand@1", "errand@2"]


@pytest.mark.parametrize("run", [{}, {"task_id": "other"}, {"task_id": "errand", "service": "clinic"}])
def test_a_golden_fails_only_runs_of_its_task_and_service(run):
    evaluator = evaluator_with(golden(want("a"), service="shop", expect={}))
    assert evaluator.evaluate(typed(call("b"), **run), name_golden=True).findings == []


def test_the_share_in_order_and_the_step_efficiency_are_reported():
    found = verdict([*map(want, "abcd")], [*map(call, "bacd")], match="unordered")
    assert (found.comparison.steps_in_order, found.comparison.step_efficiency) == (0.75, 1)
    half, less = (verdict([want("a")], [*map(call, seen)]) for seen in ("ab", "abc"))
    assert (half.comparison.step_efficiency, levels(half)) == (0.5, {})
    assert (less.comparison.step_efficiency, levels(less), less.status) == (0.333, {"step_efficiency": "warn"}, "pass")
