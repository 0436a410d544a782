import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import cohen_kappa_score

from foldwise.corrections.quality import ReviewStratum, agreement, label_error


def test_each_stratum_counts_by_its_size():
    found = label_error([ReviewStratum(100, 50, 25), ReviewStratum(900, 100, 2)])
    assert found.value == pytest.approx((100 * 0.5 + 900 * 0.02) / 1000)
    assert 27 / 1000 < found.low < found.value < found.high


def test_a_full_census_has_no_doubt_and_an_unchecked_stratum_no_estimate():
    whole = label_error([ReviewStratum(10, 10, 4), ReviewStratum(40, 40, 1)])
    assert (whole.low, whole.value, whole.high) == (0.1, 0.1, 0.1)
    assert label_error([ReviewStratum(10, 10, 4), ReviewStratum(40, 0, 0)]).value is None


@pytest.mark.parametrize("hidden", [5, 30, 120])
def test_the_interval_holds_the_true_share(hidden):
    random, truth, held = np.random.default_rng(hidden), (20 + hidden) / 1000, []
    for _ in range(200):
        wrong = random.hypergeometric([20, hidden], [30, 950 - hidden], [30, 50])
        found = label_error([ReviewStratum(50, 30, wrong[0]), ReviewStratum(950, 50, wrong[1])])
        held.append(found.low <= truth <= found.high)
    assert np.mean(held) >= 0.92


def test_agreement_is_cohens_kappa_the_quadratic_kappa_or_lins_concordance():
    random = np.random.default_rng(0)
    one = random.integers(4, size=80)
    other, units = np.where(random.random(80) < 0.6, one, random.integers(4, size=80)), np.arange(80)
    plain = agreement(np.eye(4)[one], np.eye(4)[other], units)
    assert plain.low < plain.value == pytest.approx(cohen_kappa_score(one, other))
    ranked = agreement(one[:, None] * 1.0, other[:, None] * 1.0, units)
    assert ranked.value == pytest.approx(cohen_kappa_score(one, other, weights="quadratic"))
    x = random.normal(size=80)
    y = 0.5 + x + random.normal(size=80)
    lin = 2 * pearsonr(x, y)[0] * x.std() * y.std() / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
    assert agreement(x[:, None], y[:, None], units).value == pytest.approx(lin)


def test_readers_who_only_ever_say_one_thing_have_no_kappa():
    assert agreement(np.ones((5, 2)), np.ones((5, 2)), np.arange(5)).value is None
