"""The everyday dml-gmm, for each kind of label, and the published one beside it."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import mean_absolute_error, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import FunctionTransformer

from foldwise.errors import FoldwiseError
from foldwise.options.split import SplitOptions
from foldwise.splitters import DmlGmmKFold, RandomKFold, assign_folds, dml_gmm

pytestmark = pytest.mark.filterwarnings("error")


def noisy(seed, outputs):
    random = np.random.default_rng(seed)
    X = random.normal(size=(150, 8))
    return X, X[:, :outputs] + random.normal(size=(150, outputs))


def test_a_labels_likelihood_follows_from_bayes_rule():
    random = np.random.default_rng(0)
    labels, centres = np.arange(60) % 3, np.eye(3) - 1 / 3
    noise = random.normal(0, 0.4, (60, 3))
    places = centres[labels] + noise - noise.mean(axis=1, keepdims=True)
    variance = np.square(places - centres[labels]).sum() / (60 * 2)  # the places lie in a plane
    densities = np.column_stack([multivariate_normal(it, variance).pdf(places) for it in centres])
    expected = densities[np.arange(60), labels] / densities.sum(axis=1)
    assert np.exp(dml_gmm.class_likelihood(places, labels)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_planted_wrong_labels_are_shared_out_though_there_are_more_features_than_samples(seed):
    y = np.arange(150) % 2
    X = np.random.default_rng(seed).normal(size=(150, 300)) + y[:, None]
    y[:10] = 1 - y[:10]
    assert list(np.bincount(DmlGmmKFold().assign(X, y)[:10])) == [2] * 5


@pytest.mark.parametrize("kind", ["values", "findings"])
def test_folds_agree_on_the_outcome_that_the_classes_only_stand_for(kind):
    def variance(seed, splitter):
        X, truth = noisy(seed, 1 if kind == "values" else 3)
        truth, score = (truth, mean_absolute_error) if kind == "values" else (truth > 0.5, roc_auc_score)
        strata = truth[:, 0] > 0
        folds = list((splitter or DmlGmmKFold(outcomes=truth)).split(X, strata))
        model = KernelRidge(0.3, kernel="rbf", gamma=0.06)
        predicted = cross_val_predict(model, X, truth - truth.mean(axis=0), cv=folds) + truth.mean(axis=0)
        return np.var([score(truth[test], predicted[test]) for _, test in folds])

    ours, *others = (np.mean([variance(seed, it) for seed in range(8)]) for it in (None, DmlGmmKFold(), RandomKFold()))
    assert ours < 0.55 * min(others)


def test_outcomes_follow_their_rows_and_may_be_unknown_or_constant():
    X, values = noisy(0, 3)
    outcomes = np.column_stack([values[:, 0], values[:, 1] > 0, np.ones(150), np.full(150, np.nan)])
    outcomes[::7] = np.nan
    y, order = np.arange(150) % 2, np.random.default_rng(0).permutation(150)
    folds = DmlGmmKFold(outcomes=outcomes).assign(X, y)
    assert (DmlGmmKFold(outcomes=pd.DataFrame(outcomes).iloc[order]).assign(X[order], y[order]) == folds[order]).all()
    assert np.ptp(np.bincount(folds, outcomes[:, 1] == 1)) <= 1
    assigned = assign_folds(
        X, y, None, SplitOptions(splitter="dml-gmm"), seed=0, columns=pd.DataFrame(), outcomes=outcomes
    ).names
    assert (assigned == folds.astype(str)).all()


@pytest.mark.parametrize(("outcomes", "message"), [([1, 2], "has 2 rows"), (["mild"] * 150, "not a table of numbers")])
def test_outcomes_that_do_not_fit_are_refused(outcomes, message):
    with pytest.raises(FoldwiseError, match=message):
        DmlGmmKFold(outcomes=outcomes).assign(noisy(0, 1)[0], np.arange(150) % 2)


def test_the_published_method_uses_no_held_out_scores(monkeypatch):
    monkeypatch.delattr(dml_gmm, "pilot_scores")
    X, values = noisy(0, 1)
    assert set(DmlGmmKFold(embedder=FunctionTransformer()).assign(X, values[:, 0] > 0)) == set(range(5))
    assert SplitOptions(splitter="dml-gmm", dml_loss="centre").learns_metric
    assert not SplitOptions(splitter="dml-gmm").learns_metric
