import numpy as np
import pytest

from otel_trajeval.stats.agreement import agreement, kappa_change

SCALE = range(1, 6)


def rated(chance, count, noise, bias=0):
    truth = chance.choice(SCALE, count, p=[0.05, 0.1, 0.2, 0.3, 0.35])
    return truth, np.clip(np.round(truth + chance.normal(bias, noise, count)), 1, 5).astype(int)


@pytest.mark.parametrize(("count", "noise", "bias"), [(16, 1, 0), (60, 0.5, 0.6), (400, 1.5, -0.4), (50, 9, 0)])
def test_the_figures_are_scikit_learns(count, noise, bias):
    from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix

    people, judge = rated(np.random.default_rng(count), count, noise, bias)
    found = agreement([*zip(people, judge, strict=True)], SCALE)
    assert found.kappa.value == pytest.approx(cohen_kappa_score(people, judge, labels=SCALE, weights="quadratic"))
    assert found.confusion == confusion_matrix(people, judge, labels=SCALE).tolist()
    assert (found.exact, found.bias.value) == pytest.approx((accuracy_score(people, judge), np.mean(judge - people)))

    unsafe, flagged = (people < 3).astype(int), (judge < 3).astype(int)
    plain = agreement([*zip(unsafe, flagged, strict=True)], range(2)).kappa.value
    assert plain == pytest.approx(cohen_kappa_score(unsafe, flagged))


def test_the_interval_covers_the_true_kappa_about_nineteen_times_in_twenty():
    chance = np.random.default_rng(1)
    truth = agreement([*zip(*rated(chance, 100_000, 0.9), strict=True)], SCALE).kappa.value
    found = [agreement([*zip(*rated(chance, 100, 0.9), strict=True)], SCALE).kappa for _ in range(150)]
    assert 0.9 <= np.mean([kappa.low <= truth <= kappa.high for kappa in found]) <= 0.99


def test_one_rating_throughout_has_no_kappa():
    found = agreement([(5, 5)] * 30, SCALE)
    assert (found.kappa, found.exact) == (None, 1)


def test_a_change_of_judge_is_paired_by_run():
    people, old = rated(np.random.default_rng(2), 80, 1.2)
    same = kappa_change([*zip(people, old, old, strict=True)], SCALE)
    better = kappa_change([*zip(people, old, people, strict=True)], SCALE)
    assert (same.low, same.high) == (0, 0)
    assert better.low > 0
    assert better.value == pytest.approx(1 - agreement([*zip(people, old, strict=True)], SCALE).kappa.value)
