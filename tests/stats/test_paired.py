"""Against closed forms where there are some, and against seeded simulation where there are none."""

import math

import numpy as np
import pytest

from otel_trajeval.stats import clustered, paired


def difference(changes, confidence=0.95):
    return paired.mean_difference(np.array(changes, float), np.ones(len(changes)), confidence)


@pytest.mark.parametrize(("broke", "fixed", "same"), [(6, 0, 0), (5, 1, 6), (3, 3, 2), (14, 4, 182), (30, 12, 58)])
def test_with_one_trial_the_paired_test_is_mcnemars_exact_one(broke, fixed, same):
    flips = broke + fixed
    exact = min(1, 2 * sum(math.comb(flips, count) for count in range(fixed + 1)) / 2**flips)
    found = difference([-1] * broke + [1] * fixed + [0] * same)
    assert found.p == pytest.approx(exact, abs=1e-12 if flips + same <= 14 else 0.005)
    assert (found.high < 0) == (exact <= 0.05)


def test_the_interval_excludes_zero_exactly_when_the_test_rejects():
    chance = np.random.default_rng(1)
    results = [difference(chance.integers(-3, 3, chance.integers(1, 30)) / 3) for _ in range(100)]
    assert [one.high < 0 or one.low > 0 for one in results] == [one.p <= 0.05 for one in results]
    assert 10 < sum(one.p <= 0.05 for one in results) < 90


def test_too_few_tasks_give_no_interval():
    assert paired.fewest_tasks(0.95) == 6
    assert (difference([-1] * 5).high, difference([-1] * 6).high) == (math.inf, -1)


@pytest.mark.parametrize(("hits", "expected"), [(81, (0.2553, 0.3662)), (0, (0, 0.0144))])
def test_with_one_trial_a_shares_interval_is_wilsons(hits, expected):
    clusters = [[1]] * hits + [[0]] * (263 - hits)
    assert clustered.share_interval(clusters, 0.95) == pytest.approx(expected, abs=1e-4)


def test_intervals_cover_the_truth_when_a_tasks_trials_are_alike():
    chance, of_share, of_change = np.random.default_rng(2), [], []
    for _ in range(200):
        ease = chance.beta(0.8, 0.2, (40, 1))
        before, after = chance.random((40, 5)) < ease, chance.random((40, 5)) < 0.75 * ease
        low, high = clustered.share_interval(before.tolist(), 0.95)
        change = difference(after.mean(1) - before.mean(1))
        of_share.append(low <= 0.8 <= high)
        of_change.append(change.low <= -0.2 <= change.high)
    assert 0.91 <= np.mean(of_share) <= 0.99 and 0.91 <= np.mean(of_change) <= 0.99


def test_a_quantile_is_by_nearest_rank_and_its_change_is_paired():
    values = np.random.default_rng(3).lognormal(size=(30, 4))
    before, after = (clustered.quantile((values + shift).tolist(), 0.95) for shift in (0, 0.1))
    assert clustered.observed(before, 30) == np.quantile(values, 0.95, method="inverted_cdf")
    change = paired.bootstrap_difference(before, after, 30, 0.95)
    assert (change.low, change.value, change.high) == pytest.approx((0.1, 0.1, 0.1))


def test_the_drop_that_a_suite_is_said_to_see_is_seen_about_four_times_in_five():
    chance, tasks, flakiness = np.random.default_rng(4), 100, 0.04
    drop = paired.smallest_drop(tasks, 2 * flakiness, 0.95)
    odds = [flakiness + drop, 1 - 2 * flakiness - drop, flakiness]
    seen = [difference(chance.choice([-1, 0, 1], tasks, p=odds)).high < 0 for _ in range(150)]
    assert 0.7 <= np.mean(seen) <= 0.92
    assert paired.tasks_needed(drop, 2 * flakiness, 0.95) in (tasks, tasks + 1)
