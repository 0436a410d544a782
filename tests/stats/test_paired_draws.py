import numpy as np
import pytest
from scipy.stats import ttest_rel

from foldwise.studies.dml_gmm_draws import paired_difference, paired_ratio


def test_one_sets_difference_is_the_paired_t_interval():
    ours, theirs = np.random.default_rng(0).normal(size=(2, 30))
    found = paired_difference([np.r_[ours, np.nan]], [np.r_[theirs, 1]], 0.99)
    assert (found.low, found.high) == pytest.approx(ttest_rel(ours, theirs).confidence_interval(0.99))


def test_the_interval_of_a_ratio_covers_a_planted_one():
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        shared = random.gamma(4, size=(2, 100)) * [[1], [30]]
        ours, theirs = (shared * random.chisquare(4, (2, 100)) * it for it in ([[0.2], [0.8]], 1))
        found = paired_ratio(ours, theirs)
        covered.append(found.low < 0.4 < found.high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


def test_folds_that_never_differ_have_no_ratio():
    assert paired_ratio([np.ones(5)], [np.zeros(5)]).value is None
