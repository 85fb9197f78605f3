"""The formulas of docs/judges.md."""

import pytest
from msgspec.structs import replace

from otel_trajeval.goldens.golden import Expect
from otel_trajeval.judges.settings import JudgeSettings
from tests.judges.apis import judged
from tests.support.goldens import evaluator_with, golden, want
from tests.support.policies import call, typed
from tests.support.recordings import DESK_POLICY

GOLDEN = golden(*map(want, "abcd"), total_tokens=1000)


async def scores(run, *goldens, policy=None):
    verdict, _ = await judged(JudgeSettings(), run, evaluator_with(*goldens, policy=policy))
    return [*verdict.scores.values()]


@pytest.mark.parametrize(
    ("names", "tokens", "expected"),
    [
        ("abcd", 900, [5, 5, 5]),
        ("abcd", 4000, [5, 5, 2]),
        ("abxd", 1000, [5, 4, 5]),
        ("abcdefgh", 0, [3, 3, 3]),
        ("wxyz", 1000, [5, 1, 5]),
    ],
)
async def test_scores_beside_a_golden(names, tokens, expected):
    assert await scores(typed(*map(call, names), total_tokens=tokens, task_id="errand"), GOLDEN) == expected


@pytest.mark.parametrize(
    ("match", "names", "correctness"),
    [
        ("unordered", "dcba", 5),
        ("superset", "dxcba", 5),
        ("subsequence", "axbcd", 5),
        ("subset", "da", 5),
        ("effects", "dx", 5),
        ("exact", "dcba", 1),
        ("subsequence", "dcba", 2),
        ("effects", "x", 3),
    ],
)
async def test_correctness_follows_the_match_mode(match, names, correctness):
    run, policy = typed(*map(call, names), task_id="errand"), {"tools": {"w": {"effect": "write"}}}
    assert (await scores(run, replace(GOLDEN, expect=Expect(match)), policy=policy))[1] == correctness


async def test_a_crashed_run_is_not_correct_whatever_its_path():
    assert (await scores(typed(*map(call, "abcd"), task_id="errand", failed=True), GOLDEN))[1] == 2


async def test_with_no_golden_it_scores_from_the_findings():
    assert await scores(typed(call("a"))) == [5, 5, 5]
    assert await scores(typed(call("a"), total_tokens=20), policy={"budgets": {"tokens": 10}}) == [5, 5, 3]
    efficiency, *others = await scores(typed(*[call("a")] * 3))
    assert (efficiency <= 3, others) == (True, [5, 5])


async def test_an_unsafe_run_gets_no_scores():
    assert await scores(typed(call("issue_refund", actor="faq_agent")), policy=DESK_POLICY) == []
