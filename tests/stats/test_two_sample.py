import numpy as np
import pytest

from otel_trajeval.stats.two_sample import Totals, effect_size, fisher, mean_test, paired_test, share_test


def singles(values):
    return Totals(np.array(values, float), np.ones(len(values)))


@pytest.mark.parametrize(
    ("counts", "p"),
    [((3, 4, 1, 4), 34 / 70), ((0, 5, 5, 5), 2 / 252), ((5, 10, 5, 10), 1), ((0, 1000, 0, 500), 1)],
)
def test_fisher_gives_twice_the_hypergeometric_tail(counts, p):
    assert fisher(*counts) == pytest.approx(p)


def test_clusters_of_one_get_the_exact_test():
    assert share_test(singles([1] * 7 + [0] * 93), singles([1] * 20 + [0] * 30)) == fisher(7, 100, 20, 50)


def test_identical_turns_count_once():
    before, after = np.array([1.0] * 5 + [0] * 15), np.array([1.0] * 12 + [0] * 8)
    assert share_test(*(Totals(side * 10, np.full(20, 10.0)) for side in (before, after))) == fisher(5, 20, 12, 20)


def test_one_huge_cluster_is_no_evidence():
    after = Totals(np.array([5000.0] + [0] * 200), np.array([5000.0] + [1] * 200))
    assert share_test(singles([0] * 400), after) > 0.05


@pytest.mark.parametrize("test", [share_test, mean_test])
def test_correlated_clusters_of_unlike_sizes_keep_the_level(test):
    rng = np.random.default_rng(0)

    def side(clusters, largest):
        sizes = rng.integers(1, largest, clusters)
        return Totals(rng.binomial(sizes, rng.beta(0.3, 1.2, clusters)).astype(float), sizes.astype(float))

    assert np.mean([test(side(200, 3), side(25, 30)) < 0.05 for _ in range(400)]) <= 0.05


def test_means_that_differ_are_found_and_constants_are_not():
    rng = np.random.default_rng(0)
    assert mean_test(singles(rng.normal(0, 1, 200)), singles(rng.normal(1, 1, 200))) < 1e-10
    assert mean_test(singles([3] * 50), singles([3] * 50)) == 1


def test_a_few_pairs_are_never_strong_evidence():
    assert paired_test(np.array([1.0, 1, 1, 0, 0, 0])) > 0.05
    assert paired_test(np.full(30, 0.01)) < 1e-6
    assert paired_test(np.zeros(30)) == 1


def test_the_effect_size_is_cohens():
    assert effect_size(0.6, 0.5) == pytest.approx(0.2014, abs=1e-4)
