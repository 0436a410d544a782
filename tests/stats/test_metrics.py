import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics
from stats.answers import TWO, answered, measured

from foldwise.evaluation.auditing import within_sources
from foldwise.evaluation.scoring import Scorer
from foldwise.stats.calibration import fit_calibration, restate
from foldwise.stats.metrics import auc, average_precision


def test_ties_count_as_in_scikit_learn():
    random = np.random.default_rng(0)
    positive, weights = random.random(300) < 0.3, random.integers(4, size=(1, 300)).astype(float)
    scores = (random.normal(size=300) + positive).round(1)
    for ours, theirs in ((auc, metrics.roc_auc_score), (average_precision, metrics.average_precision_score)):
        assert ours(positive, scores, weights)[0] == pytest.approx(theirs(positive, scores, sample_weight=weights[0]))


def test_calibration_error_of_a_worked_example():
    # Half say 0.85 and are right 50 % of the time; half say 0.25, which is exactly right.
    stated, labels = np.repeat([0.85, 0.25], 4), np.array([1, 1, 0, 0, 1, 0, 0, 0])
    found = measured(answered(labels, np.column_stack([1 - stated, stated])))
    assert found["calibration_error"] == pytest.approx(0.35 / 2)


def test_a_score_that_only_knows_the_source_is_at_chance_within_sources_and_within_folds():
    sources, labels = np.repeat([0, 1], 50), np.repeat([0, 1, 0, 1], [45, 5, 5, 45])
    given = answered(labels, np.eye(2)[sources])
    assert measured(given)["auc"] == pytest.approx(0.9)
    assert within_sources(given, sources, Scorer(TWO, False, 0)).value == pytest.approx(0.5)
    held_out = Scorer(TWO, True, 0, ("north", "south")).scores(answered(labels, np.eye(2)[sources], folds=sources))
    assert held_out.metrics["auc"].value == held_out.metrics["balanced_accuracy"].value == pytest.approx(0.5)


def test_calibration_recovers_planted_probabilities():
    random = np.random.default_rng(0)
    scores = random.normal(size=(20_000, 3))
    truth = softmax(2.5 * scores + [1, 0, -2], axis=1)
    labels = (random.random((20_000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    assert np.abs(fit_calibration(scores, labels, np.bincount(labels)).probabilities(scores) - truth).mean() < 0.005


def test_calibration_never_reverses_the_order_of_scores():
    labels = np.tile([0, 1], 50)
    backwards = 1 - np.eye(2)[labels]
    probabilities = fit_calibration(backwards, labels, np.bincount(labels)).probabilities(np.eye(2))
    assert probabilities[1, 1] > probabilities[0, 1]


def test_decisions_weigh_classes_equally_while_probabilities_keep_their_shares():
    random = np.random.default_rng(0)
    labels = (random.random(5000) < 0.05).astype(int)
    lead = random.normal(2 * labels - 1)
    scores = np.column_stack([-lead, lead])
    calibration = fit_calibration(scores, labels, np.bincount(labels))
    probabilities = calibration.probabilities(scores)
    assert probabilities[:, 1].mean() == pytest.approx(labels.mean(), abs=0.003)
    assert (calibration.evenly(scores).argmax(axis=1) == (lead > 0)).mean() > 0.97


def test_restating_follows_bayes():
    restated = restate(np.array([[0.1, 0.9]]), np.array([0.5, 0.5]), np.array([0.99, 0.01]))
    assert restated[0, 1] == pytest.approx(0.009 / (0.009 + 0.099))
