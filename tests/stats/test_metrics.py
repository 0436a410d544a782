import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from foldwise.evaluation.side_checks import within_source_auc
from foldwise.stats.calibration import fit_calibration, restate
from foldwise.stats.metrics import Predictions, metric_values


def predictions(n_classes, samples=300, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(n_classes, size=samples)
    scores = (random.normal(size=(samples, n_classes)) + np.eye(n_classes)[labels]).round(1)  # rounding makes ties
    return Predictions(labels, scores.argmax(axis=1), softmax(scores, axis=1), scores, np.arange(samples))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_weighted_metrics_are_those_of_scikit_learn(n_classes):
    given = predictions(n_classes)
    weights = np.random.default_rng(1).integers(4, size=300).astype(float)
    ours = {name: values[0] for name, values in metric_values(given, weights[None]).items()}
    truth, weighted = given.labels, {"sample_weight": weights}
    expected = {
        "accuracy": metrics.accuracy_score(truth, given.predicted, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, given.predicted, **weighted),
        "auc": metrics.roc_auc_score(np.eye(n_classes)[truth], given.scores, **weighted),
        "log_loss": metrics.log_loss(truth, given.probabilities, **weighted),
        "brier": metrics.brier_score_loss(truth, given.probabilities, **weighted),
        "sensitivity/1": metrics.recall_score(truth == 1, given.predicted == 1, **weighted),
        "specificity/1": metrics.recall_score(truth != 1, given.predicted != 1, **weighted),
        "precision/1": metrics.precision_score(truth == 1, given.predicted == 1, **weighted),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_calibration_error_of_a_worked_example():
    # Half say 0.85 and are right 50 % of the time; half say 0.25, which is exactly right.
    stated, labels = np.repeat([0.85, 0.25], 4), np.array([1, 1, 0, 0, 1, 0, 0, 0])
    table = np.column_stack([1 - stated, stated])
    values = metric_values(Predictions(labels, table.argmax(axis=1), table, table, np.arange(8)))
    assert values["calibration_error"][0] == pytest.approx(0.35 / 2)


def test_a_score_that_only_knows_the_source_is_at_chance_within_sources():
    sources, labels = np.repeat(["a", "b"], 50), np.repeat([0, 1, 0, 1], [45, 5, 5, 45])
    scores = np.eye(2)[(sources == "b").astype(int)]
    given = Predictions(labels, scores.argmax(axis=1), scores, scores, np.arange(100))
    assert metric_values(given)["auc"][0] == pytest.approx(0.9)
    assert within_source_auc(given, sources, np.ones((1, 100)))[0] == pytest.approx(0.5)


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
    assert (calibration.decide(probabilities) == (lead > 0)).mean() > 0.97


def test_restating_follows_bayes():
    restated = restate(np.array([[0.1, 0.9]]), np.array([0.5, 0.5]), np.array([0.99, 0.01]))
    assert restated[0, 1] == pytest.approx(0.009 / (0.009 + 0.099))
