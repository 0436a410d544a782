"""Candidate sets, thresholds and unfamiliar flags keep their stated rates."""

from dataclasses import replace

import numpy as np
import pytest
from mapie.classification import SplitConformalClassifier
from scipy.special import softmax
from scipy.stats import norm
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from stats.answers import answered

from foldwise.embeddings.rarity import score_rarity
from foldwise.models.familiarity import Familiarity, drift
from foldwise.stats.thresholds import candidates, conformal_thresholds, sensitivity_threshold


def test_candidates_are_mapies_for_each_class():
    points, labels = make_classification(1500, n_informative=6, n_classes=3, weights=[0.6, 0.3], random_state=0)
    model = LogisticRegression().fit(points[:500], labels[:500])
    held, known, new = points[500:1000], labels[500:1000], points[1000:]
    ours = candidates(model.predict_proba(new), conformal_thresholds(model.predict_proba(held), known, np.arange(500)))
    for code in range(3):
        mapie = SplitConformalClassifier(model, confidence_level=0.9, prefit=True)
        theirs = mapie.conformalize(held[known == code], known[known == code]).predict_set(new)[1][:, code, 0]
        # MAPIE rounds its quantile up by one more calibration sample.
        assert (ours[:, code] <= theirs).all()
        assert (ours[:, code] == theirs).mean() > 0.96


@pytest.mark.parametrize("each", [1, 8])
def test_candidates_cover_each_class_of_new_patients(each):
    random = np.random.default_rng(0)

    def patients(count):
        units = np.repeat(np.arange(count), each)
        labels = (units % 4 == 0).astype(int)
        lead = 1.5 * labels + random.normal(size=count)[units] + 0.4 * random.normal(size=len(units))
        return softmax(np.outer(lead, [0, 1]), axis=1), labels, units

    probabilities, labels, _ = patients(4000)
    sets = np.mean([candidates(probabilities, conformal_thresholds(*patients(80))) for _ in range(150)], axis=0)
    for code in range(2):
        assert 0.885 < sets[labels == code, code].mean() < 0.94


def test_a_class_of_eight_patients_is_always_a_candidate():
    labels = np.repeat([0, 1], [200, 80])
    probabilities = np.where(np.eye(2)[labels], 0.9, 0.1)
    assert list(conformal_thresholds(probabilities, labels, np.arange(280) // 10)) == [0.9, 0]


@pytest.mark.parametrize("each", [1, 5])
def test_the_threshold_reaches_its_sensitivity_nineteen_times_in_twenty(each):
    random, units, true = np.random.default_rng(0), np.repeat(np.arange(150), each), []
    for _ in range(200):
        scores = 0.8 * random.normal(size=150)[units] + 0.6 * random.normal(size=len(units))
        true.append(norm.sf(sensitivity_threshold(scores, units, 0.9)))
    assert np.mean(np.array(true) >= 0.9) > 0.92
    assert np.mean(true) < 0.955


def test_the_threshold_is_steadier_and_cheaper_than_the_lowest_positive():
    scores = np.random.default_rng(0).normal(size=(400, 59))  # the fewest whose lowest gives the same promise
    thresholds = np.array([sensitivity_threshold(it, np.arange(59), 0.95) for it in scores])
    assert np.mean(norm.sf(thresholds) >= 0.95) > 0.92
    assert thresholds.std() < 0.75 * scores.min(axis=1).std()
    assert thresholds.mean() > scores.min(axis=1).mean() + 0.15


@pytest.fixture(scope="module")
def patients():
    random = np.random.default_rng(0)
    units, mixing = np.repeat(np.arange(700), 3), random.normal(size=(8, 60))
    latent = random.normal(size=(700, 8))[units] + 0.5 * random.normal(size=(2100, 8)) + 2 * (units % 2)[:, None]
    return (latent @ mixing + random.normal(size=(2100, 60))).astype(np.float32), units % 2, units


def test_few_new_patients_are_unfamiliar_and_another_modality_is(patients):
    features, labels, units = patients
    fitted = Familiarity.of(score_rarity(features[:600], labels[:600], units[:600]), units[:600])
    known, other = (
        Familiarity.from_tensors(fitted.tensors()),
        np.random.default_rng(1).permuted(features[600:700], axis=1),
    )
    assert 0 < (known.rarity(features[600:]) > known.threshold).mean() <= 0.05
    assert (known.rarity(other) > known.threshold).all()

    ids, even = list(map(str, range(100))), answered(labels[:100], np.full((100, 2), 0.5))
    assert drift(known, replace(even, rarity=known.rarity(features[600:700])), ids).drifted is False
    mixed = drift(known, replace(even, rarity=known.rarity(np.vstack([features[600:680], other[:20]]))), ids)
    assert mixed.drifted
    assert (mixed.label_first >= 80).all()


def test_planted_strays_are_the_rare_samples(patients):
    features, labels, units = (it[:600].copy() for it in patients)
    features[[5, 300]] = features[[5, 300], ::-1]
    found = score_rarity(features, labels, units)
    assert set(np.argsort(found.rarity)[-2:]) == {5, 300}
    assert found.rare[[5, 300]].all()
    assert found.rare.sum() <= 3
