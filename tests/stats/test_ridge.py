import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler

from foldwise.stats import kernels, ridge
from foldwise.stats.inner import inner_split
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


def reference(features, labels):
    scaled = StandardScaler().fit(features)
    weights = len(labels) / (3 * np.bincount(labels)[labels])
    return KernelRidge(alpha=0.3, kernel="rbf", gamma=0.5 / 12), scaled, np.eye(3)[labels] - 1 / 3, weights


def test_scores_are_those_of_scikit_learn():
    (features, labels, units), (new, _, _) = blobs(120), blobs(30, seed=1)
    model, scaled, targets, weights = reference(features, labels)
    expected = model.fit(scaled.transform(features), targets, weights).predict(scaled.transform(new))
    fit = fitted(features, labels, units, 3, settings=((0.5, 0.3),))
    np.testing.assert_allclose(fit.model.scores(new), expected, atol=1e-3)


def test_held_out_scores_are_those_of_refitting_without_each_unit():
    features, labels, units = blobs(90)
    model, scaled, targets, weights = reference(features, labels)
    standard, fit = (
        scaled.transform(features),
        fitted(features, labels, units, 3, settings=((0.5, 0.3),)),
    )
    for unit in np.unique(units):
        out = units == unit
        expected = model.fit(standard[~out], targets[~out], weights[~out]).predict(standard[out])
        np.testing.assert_allclose(fit.held_out_scores[out], expected, atol=1e-3)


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
    fit = fitted(features, labels, units, 3, settings=((500.0, 0.1), (0.5, 0.3), (900.0, 1.0)))
    alone = fitted(features, labels, units, 3, settings=((0.5, 0.3),))
    np.testing.assert_allclose(fit.held_out_scores, alone.held_out_scores, atol=1e-5)


def test_rows_outside_the_training_part_play_no_part():
    features, labels, units = blobs(100)
    rows = np.arange(70)
    clean = fitted(features, labels[rows], units[rows], 3, rows=rows).model.scores(features[:5])
    features[70:] = np.nan
    assert (fitted(features, labels[rows], units[rows], 3, rows=rows).model.scores(features[:5]) == clean).all()


def test_landmarks_come_close_to_the_exact_kernel(monkeypatch):
    (features, labels, units), (new, truth, _) = blobs(900), blobs(600, seed=1)
    exact = fitted(features, labels, units, 3)
    monkeypatch.setattr(ridge, "EXACT_SAMPLES", 500)
    monkeypatch.setattr(ridge, "LANDMARKS", 200)
    rough = fitted(features, labels, units, 3)
    assert len(rough.model.basis.support) == 200
    assert macro_auc(truth, rough.model.scores(new)) == pytest.approx(
        macro_auc(truth, exact.model.scores(new)), abs=0.01
    )
    assert not set(units[rough.held_out]) & set(np.delete(units, rough.held_out))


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


@pytest.mark.parametrize("exact_up_to", [500, 12_000])
def test_waves_come_close_to_the_kernel_and_hold_no_sample(monkeypatch, exact_up_to):
    (features, labels, units), (new, _, _) = blobs(600), blobs(300, seed=1)
    exact = fitted(features, labels, units, 3, settings=((0.125, 0.2),)).model.scores(new)
    monkeypatch.setattr(ridge, "EXACT_SAMPLES", exact_up_to)
    model = fitted(features, labels, units, 3, settings=((0.125, 0.2),), keeps_samples=False).model
    assert np.corrcoef(model.scores(new).ravel(), exact.ravel())[0, 1] > 0.99
    assert (vars(model.basis), model.weights.shape) == ({}, (12 + kernels.WAVES, 3))


def test_a_large_support_is_an_eighth_of_the_size_and_scores_alike(monkeypatch):
    (features, labels, units), (new, _, _) = blobs(300), blobs(300, seed=1)
    mixing = np.random.default_rng(0).normal(size=(12, 501)).astype(np.float32) / np.arange(1, 13, dtype="f4")[:, None]
    exact = fitted(features @ mixing, labels, units, 3, settings=((0.5, 0.3),)).model
    monkeypatch.setattr(kernels, "EXACT_VALUES", 0)
    packed = fitted(features @ mixing, labels, units, 3, settings=((0.5, 0.3),)).model
    assert packed.basis.support.nbytes == 300 * 251
    np.testing.assert_allclose(packed.scores(new @ mixing), exact.scores(new @ mixing), atol=0.06)
