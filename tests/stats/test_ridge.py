import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from foldwise.stats import quadratic, ridge
from foldwise.stats.inner_folds import inner_split
from foldwise.stats.metrics import macro_auc
from foldwise.targets import Classes


def blobs(samples, seed=0):
    random = np.random.default_rng(seed)
    labels = random.choice(3, samples, p=[0.6, 0.3, 0.1])
    features = random.normal(size=(samples, 12)) + 1.5 * np.eye(12)[labels]
    return (features * np.arange(1, 13)).astype(np.float32), labels, random.integers(samples // 3, size=samples)


def fitted(features, labels, units, n_classes, rows=None, **settings):
    target, rows = Classes(tuple("abc"[:n_classes])), np.arange(len(labels)) if rows is None else rows
    return ridge.fit_ridge(features, ridge.Lesson(rows, labels, units, labels, target.design, target.loss), **settings)


def test_scores_are_those_of_scikit_learn_with_a_polynomial_kernel():
    """With as many components as features, the terms are all those of the second degree."""
    (features, labels, units), (new, _, _) = blobs(300), blobs(30, seed=1)
    scaled = StandardScaler().fit(features)

    def kernel(rows):
        left, right = (
            it / np.sqrt((it**2).sum(axis=1, keepdims=True) / 2 + 6) for it in map(scaled.transform, (rows, features))
        )
        return 1 + left @ right.T + quadratic.CURVATURE * (left @ right.T) ** 2

    weights = len(labels) / (3 * np.bincount(labels)[labels])
    peer = KernelRidge(alpha=0.3, kernel="precomputed").fit(kernel(features), np.eye(3)[labels] - 1 / 3, weights)
    fit = fitted(features, labels, np.arange(len(units)), 3, penalties=(0.3,))
    np.testing.assert_allclose(fit.model.scores(new), peer.predict(kernel(new)), atol=1e-3)


def test_held_out_scores_are_those_of_refitting_without_each_unit():
    features, labels, units = blobs(90)
    fit, weights = fitted(features, labels, units, 3, penalties=(0.3,)), len(labels) / (3 * np.bincount(labels)[labels])
    terms, targets = fit.model.terms(features), np.eye(3)[labels] - 1 / 3
    for unit in np.unique(units):
        out = units == unit
        peer = Ridge(0.3, fit_intercept=False).fit(terms[~out], targets[~out], weights[~out])
        np.testing.assert_allclose(fit.held_out_scores[out], peer.predict(terms[out]), atol=1e-3)


def test_a_label_that_no_line_can_tell_is_learnt():
    features = np.random.default_rng(0).normal(size=(600, 8)).astype(np.float32)
    labels, rows = (features[:, 0] * features[:, 1] > 0).astype(int), np.arange(300)
    assert macro_auc(labels[300:], fitted(features, labels[rows], rows, 2, rows).model.scores(features[300:])) > 0.9


@pytest.mark.parametrize("telling", [0, 1])
def test_the_version_that_predicts_is_kept(telling):
    (features, labels, units), (noise, _, _) = blobs(120), blobs(120, seed=1)
    both = np.hstack([noise, features] if telling else [features, noise])
    alone = fitted(features, labels, units, 3).model.scores(features)
    np.testing.assert_allclose(fitted(both, labels, units, 3, versions=2).model.scores(both), alone, atol=1e-4)


@pytest.mark.parametrize("tuned_on", [60, 2000])
def test_tuning_passes_over_settings_that_cannot_predict(monkeypatch, tuned_on):
    monkeypatch.setattr(ridge, "TUNING_SAMPLES", tuned_on)
    features, labels, units = blobs(150)
    fit = fitted(features, labels, units, 3, penalties=(1e5, 1.0, 1e-3))
    alone = fitted(features, labels, units, 3, penalties=(1.0,))
    np.testing.assert_allclose(fit.held_out_scores, alone.held_out_scores, atol=1e-5)


def test_rows_outside_the_training_part_play_no_part():
    features, labels, units = blobs(100)
    rows = np.arange(70)
    clean = fitted(features, labels[rows], units[rows], 3, rows=rows).model.scores(features[:5])
    features[70:] = np.nan
    assert (fitted(features, labels[rows], units[rows], 3, rows=rows).model.scores(features[:5]) == clean).all()


def test_a_set_that_is_read_in_blocks_gets_the_same_model(monkeypatch):
    (features, labels, units), (new, _, _) = blobs(900), blobs(600, seed=1)
    exact = fitted(features, labels, units, 3, penalties=(0.5,))
    monkeypatch.setattr(ridge, "EXACT_SAMPLES", 500)
    large = fitted(features, labels, units, 3, penalties=(0.5,))
    np.testing.assert_allclose(large.model.scores(new), exact.model.scores(new), atol=1e-3)
    assert 0 < len(large.held_out) < 900
    assert not set(units[large.held_out]) & set(np.delete(units, large.held_out))


@pytest.mark.parametrize("seed", range(10))
def test_an_inner_split_keeps_units_whole_and_every_class_on_both_sides(seed):
    _, labels, units = blobs(150, seed)
    train, held_out = inner_split(labels, units, 0.2, seed)
    assert sorted([*train, *held_out]) == list(range(150))
    assert not set(units[train]) & set(units[held_out])
    assert set(labels[train]) == set(labels[held_out]) == {0, 1, 2}
    assert 20 <= len(held_out) <= 40


def test_a_class_from_one_unit_stays_in_training():
    labels, units = np.repeat([0, 1], [12, 3]), np.r_[np.arange(12), 12, 12, 12]
    train, _ = inner_split(labels, units, 0.3, 0)
    assert (labels[train] == 1).sum() == 3
