import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from stats.answers import TWO, answered, measured

from foldwise.stats import intervals
from foldwise.stats.intervals import Estimate, estimate_statistic

pytestmark = pytest.mark.filterwarnings("error")


def from_logits(logits, labels, units=None):
    probabilities = np.column_stack([expit(-logits), expit(logits)])
    return answered(labels, probabilities, units)


def patients(count, random):
    """A calibrated model on patients of three samples that share a label and most of their noise."""
    units = np.repeat(np.arange(count), 3)
    labels = (random.random(count) < 0.35).astype(int)[units]
    noise = 0.9 * random.normal(size=count)[units] + np.sqrt(0.19) * random.normal(size=len(units))
    return from_logits(2 * (2 * labels - 1 + noise) + np.log(0.35 / 0.65), labels, units)


def test_every_metric_is_covered_without_being_vague(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 200)
    random = np.random.default_rng(0)
    truth = measured(patients(100_000, random))
    draws = [TWO.estimate(patients(80, random), cross_validated=False) for _ in range(200)]
    for name, true in truth.items():
        value, low, high = np.array([(it[name].value, it[name].low, it[name].high) for it in draws]).T
        assert np.mean((low <= true) & (true <= high)) >= 0.91, name
        if name != "calibration_error":
            assert np.mean(high - low) < 1.35 * 2 * 1.96 * value.std(), name


def test_independent_samples_get_wilsons_interval():
    labels = np.arange(400) % 2
    logits = np.where(np.arange(400) < 360, 1, -1) * (2.0 * labels - 1)
    found = TWO.estimate(from_logits(logits, labels), cross_validated=False)["accuracy"]
    assert (found.low, found.high) == pytest.approx(stats.binomtest(360, 400).proportion_ci(method="wilson"), abs=0.002)


@pytest.mark.parametrize("name", ["accuracy", "balanced_accuracy", "auc", "sensitivity/1", "precision/0"])
def test_a_perfect_score_on_few_patients_is_not_certain(name):
    units = np.repeat(np.arange(20), 50)
    found = TWO.estimate(from_logits(8.0 * (units % 2) - 4, units % 2, units))[name]
    assert (found.value, found.high) == (1, 1)
    assert 0.5 < found.low < 0.85


@pytest.mark.parametrize("wrong", [1, 2, 5])
def test_a_few_mistakes_leave_as_much_room_as_the_exact_interval(wrong):
    hits = np.arange(400) >= wrong
    found = estimate_statistic(lambda it: it @ ~hits / it.sum(axis=1), np.arange(400), cross_validated=False)
    assert found.low == pytest.approx(stats.binomtest(wrong, 400).proportion_ci(method="exact").low, rel=0.2)


def test_copies_of_a_sample_add_no_certainty():
    once = patients(100, np.random.default_rng(1)).take(np.arange(0, 300, 3))
    expected = TWO.estimate(once)
    for name, found in TWO.estimate(once.take(np.repeat(np.arange(100), 5))).items():
        assert found.low == pytest.approx(expected[name].low, abs=0.025), name


def test_a_badly_calibrated_model_is_told_from_a_good_one():
    good = patients(1000, np.random.default_rng(2))
    bad = from_logits(np.log(good.probabilities[:, 1] / good.probabilities[:, 0]) + 2, good.truth, good.units)
    assert TWO.estimate(good)["calibration_error"].low == 0
    assert TWO.estimate(bad)["calibration_error"].low > 0.1


def test_what_cannot_be_measured_is_none():
    one_patient = TWO.estimate(from_logits(np.array([-1.0, -2.0]), np.array([0, 1]), np.zeros(2, dtype=int)))
    assert one_patient["accuracy"] == Estimate(0.5, None, None)
    assert one_patient["precision/1"] == Estimate(None, None, None)


def test_a_difference_is_paired():
    labels = np.arange(400) % 2
    first, second = (
        from_logits(np.where(np.arange(400) < it, 1, -1) * (2.0 * labels - 1), labels) for it in (300, 288)
    )
    found = TWO.estimate(first, second, cross_validated=False)["accuracy"]
    half = 1.96 * np.sqrt(14 / 402 - (12 / 402) ** 2) / np.sqrt(402)  # Bonett and Price, 2012
    assert (found.low, found.value, found.high) == pytest.approx((0.03 - half, 0.03, 0.03 + half), abs=0.0015)


@pytest.mark.parametrize("right", [360, 400])
def test_any_share_gets_wilsons_interval(right):
    hits = np.arange(400) < right
    found = estimate_statistic(lambda it: it @ hits / it.sum(axis=1), np.arange(400), cross_validated=False)
    assert (found.low, found.high) == pytest.approx(
        stats.binomtest(right, 400).proportion_ci(method="wilson"), abs=0.002
    )


def test_a_difference_stays_within_what_is_possible():
    labels = np.arange(6) % 2
    right, wrong = (from_logits(it * (2.0 * labels - 1), labels) for it in (1, -1))
    for name in TWO.headline:
        assert (TWO.estimate(right, wrong)[name].high, TWO.estimate(wrong, right)[name].low) == (1, -1)


def test_two_models_that_never_disagree_may_still_differ():
    same = patients(40, np.random.default_rng(0))
    for name in TWO.headline:
        found = TWO.estimate(same, same)[name]
        assert found.low < -0.02 < found.value == 0 < 0.02 < found.high
